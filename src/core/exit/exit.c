/* The life of an spk_exit. */
#include "base/bits.h"
#include "base/sized.h"
#include "exit/state.h"

enum {
    EXIT_DEFAULT_CACHE_SIZE = 256 * 1024,
    EXIT_LARGEST_CACHE_SIZE = 1 << 30,
    EXIT_BYTES_FOR_A_BUCKET = 64 /* a plan is about four times this, so most chains are of one */
};

static bool exit_keep_reference(void *context, const spk_datum *raw, spk_datum *out) {
    (void)context;
    *out = *raw;
    return true;
}

static void exit_set_rule(spk_exit *exits, unsigned type, spk_type_info info,
                          const spk_slot_rule *rule) {
    bool is_narrow = info.width > 0 && info.width < sizeof(uint64_t);
    uint64_t mask = is_narrow ? spki_mask(info.width * (size_t)8) : UINT64_MAX;
    uint64_t sign = is_narrow && info.type_class == SPK_CLASS_SIGNED ? mask / 2 + 1 : 0;
    if (rule->shift >= 64) {
        spki_fail(&exits->fault, SPK_ERROR_MISUSE, "type %u has a shift of 64 or more", type);
    }
    /* To extend a sign is to flip its bit and then subtract that bit. */
    exits->rules_only_tag &= sign == 0 && rule->shift == 0;
    exits->masks[type] = mask;
    exits->signs[type] = sign;
    exits->factors[type] = (uint64_t)1 << rule->shift % 64;
    exits->addends[type] = rule->tag - sign * exits->factors[type];
    exits->obstacles[type] = rule->boxed || info.width > sizeof(uint64_t) ? SPKI_TYPE_IS_BOXED
                             : info.width == 0                            ? SPKI_TYPE_HAS_NO_WIDTH
                                                                          : 0;
}

SPKI_COLD spk_exit *spk_exit_create(const spk_exit_options *options,
                                    const spk_allocator *allocator) {
    spk_allocator kept = spki_allocator_or_libc(allocator);
    spk_exit_options given;
    SPKI_TAKE_SIZED(spk_exit_options, &given, options, NULL);

    size_t cache_size = given.cache_size ? given.cache_size : EXIT_DEFAULT_CACHE_SIZE;
    cache_size = SPKI_MIN(cache_size, EXIT_LARGEST_CACHE_SIZE);
    size_t bucket_count = (size_t)1 << spki_highest_bit(cache_size / EXIT_BYTES_FOR_A_BUCKET | 2);
    size_t plans_start = offsetof(spk_exit, buckets) + bucket_count * sizeof(uint32_t);
    size_t size = offsetof(spk_exit, buckets) + cache_size;
    size = SPKI_MAX(size, plans_start + SPKI_LARGEST_PLAN);
    spk_exit *exits = spki_allocate(&kept, 1, size);
    if (!exits) {
        return NULL;
    }
    memset(exits, 0, offsetof(spk_exit, buckets));
    SPKI_TAKE_SIZED(spk_exit_options, &exits->options, options, &exits->fault);
    exits->allocator = kept;
    exits->rules_only_tag = true;
    exits->bucket_mask = (uint32_t)(bucket_count - 1);
    exits->plans_start = (uint32_t)plans_start;
    exits->last_start = (uint32_t)(size - SPKI_LARGEST_PLAN);
    exits->size = (uint32_t)size;
    spk_exit_forget(exits, NULL);

    spk_host *host = &exits->host;
    SPKI_TAKE_SIZED(spk_host, host, given.host, &exits->fault);
    host->hold = host->hold ? host->hold : exit_keep_reference;
    host->decode = host->decode ? host->decode : exit_keep_reference;

    spk_machine typed = {.types = given.types};
    for (unsigned type = 0; type < SPKI_TYPE_COUNT; type++) {
        static const spk_slot_rule no_rule = {0};
        bool has_rule = given.rules && type != SPKI_TYPE_OF_SLOT;
        spk_type_info info = spki_machine_type(&typed, (uint8_t)type);
        info.width = type == SPKI_TYPE_OF_SLOT ? sizeof(uint64_t) : info.width;
        exit_set_rule(exits, type, info, has_rule ? &given.rules[type] : &no_rule);
    }
    return exits;
}

SPKI_COLD void spk_exit_destroy(spk_exit *exits) {
    if (!exits) {
        return;
    }
    spk_exit_unwind(exits, 0);
    spk_allocator allocator = exits->allocator;
    while (exits->first_level) {
        spki_exit_level *level = exits->first_level;
        exits->first_level = level->inner;
        spki_deopt_release_arrays(&level->deopt);
        spki_release(&allocator, level, 1, sizeof *level);
    }
    spki_release(&allocator, exits, 1, exits->size);
}
