#include "base/bits.h"
#include "walk/walker.h"

enum { CACHE_BYTES_A_HEAD = 16 };

size_t spki_size_cache(spki_site_cache *cache, size_t size) {
    size_t head_count = (size_t)1 << spki_highest_bit(size / CACHE_BYTES_A_HEAD | 1);
    size_t head_bytes = head_count * sizeof *cache->heads;
    size_t words = size > head_bytes ? (size - head_bytes) / 8 : 0;
    cache->head_mask = (uint32_t)head_count - 1;
    cache->capacity = (uint32_t)SPKI_MAX(words, 1 + SPKI_MOST_SITE_WORDS);
    return (size_t)cache->capacity * 8 + head_bytes;
}

static void cache_empty(spki_site_cache *cache) {
    memset(cache->heads, 0, ((size_t)cache->head_mask + 1) * sizeof *cache->heads);
    cache->used = 1;
}

void spki_place_cache(spki_site_cache *cache, void *memory) {
    cache->words = memory;
    cache->heads = (uint16_t *)(cache->words + cache->capacity);
    cache_empty(cache);
}

/* Fills in the saves at `saves`, and the number and step of the site that follows them. */
SPKI_INLINE spki_cached_site *cache_decode_step(const spk_walker_options *options,
                                                const spk_unit *unit, uint32_t pc,
                                                spk_saved_register *saves) {
    uint32_t number = spk_find_site(unit, pc);
    spk_step step = spk_site_step(unit, number == SPK_NO_SITE && spki_has_step_ranges(unit)
                                            ? spk_find_site_at_or_after(unit, pc)
                                            : number);
    size_t count = 0;
    unsigned flags = step.kind > SPK_STEP_FROM_REGISTER ? SPKI_SITE_LACKS_STEP : 0;
    if (step.kind == SPK_STEP_USUAL) {
        /* It comes first, so that a unit which says otherwise wins. */
        saves[0] = (spk_saved_register){options->saved_fp_offset, options->fp_register, 0};
        count = options->saved_fp_offset != 0;
        if (options->steps_by_size) {
            flags = step.frame_size == 0 || step.frame_size > UINT32_MAX - options->frame_size_bias
                        ? SPKI_SITE_LACKS_STEP
                        : 0;
            step.reg = options->sp_register;
            step.frame_size += options->frame_size_bias;
        } else {
            step.reg = options->fp_register;
            step.frame_size = 0 - (uint32_t)options->saved_fp_offset;
        }
    }
    size_t unit_count = spk_read_unit_saved_registers(unit, saves + count, SPK_MAX_UNIT_SAVES);
    for (size_t end = count + SPKI_MIN(unit_count, SPK_MAX_UNIT_SAVES); count < end; count++) {
        flags |= saves[count].reg >= options->register_count ? SPKI_SITE_SAVES_PAST_TABLE : 0;
    }
    spki_cached_site *site = (spki_cached_site *)(saves + count);
    site->site = number;
    site->frame_size = step.frame_size;
    site->return_offset = step.return_offset ? step.return_offset : options->return_offset;
    site->step_register = step.reg;
    site->save_count = (uint8_t)count;
    site->flags = (uint8_t)flags;
    return site;
}

SPKI_INLINE void cache_decode_roots(const spk_walker *walker, const spk_code *code,
                                    const spk_unit *unit, spki_cached_site *site) {
    const spk_walker_options *options = &walker->options;
    spki_root_plan *plan = &site->plan;
    bool has_map = spk_site_has_map(unit, site->site);
    if (SPKI_LIKELY(has_map && spki_plan_roots(unit, site->site, &walker->machine, plan))) {
        site->flags |= plan->save_count ? SPKI_SITE_HAS_OWN_SAVES : 0;
    } else {
        memset(plan, 0, offsetof(spki_root_plan, items));
        site->flags |= has_map ? SPKI_SITE_LACKS_PLAN | SPKI_SITE_HAS_OWN_SAVES
                       : code->flags & SPK_CODE_NO_ROOTS ? 0
                                                         : SPKI_SITE_LACKS_MAP;
    }
    /* A plan with nothing in the frame must not need a frame pointer. */
    if (plan->span == 0 || (plan->base == SPKI_FRAME_BASE && options->base_is_sp)) {
        plan->base = options->sp_register;
    } else if (plan->base == SPKI_FRAME_BASE) {
        plan->base = options->fp_register;
    }
}

spki_cached_site *spki_cache_site(spk_walker *walker, uintptr_t address) {
    const spk_code *code = spki_code_returned_to(walker, address);
    if (!code) {
        return NULL;
    }
    spki_site_cache *cache = &walker->cache;
    if (cache->capacity - cache->used < SPKI_MOST_SITE_WORDS) {
        cache_empty(cache);
    }
    spk_unit unit;
    spk_open(&unit, code->blob, code->blob_size); /* no blob gives a unit with no sites */
    spki_cached_site *site =
        cache_decode_step(&walker->options, &unit, (uint32_t)(address - code->start),
                          (spk_saved_register *)(cache->words + cache->used));
    cache_decode_roots(walker, code, &unit, site);
    site->address = address;
    site->stamp = spki_view_stamp(walker->map, &walker->view, address);

    uint16_t *head = spki_cache_head(cache, address);
    size_t size = offsetof(spki_cached_site, plan.items) +
                  spki_plan_item_count(&site->plan) * sizeof(spki_plan_item);
    site->next = *head;
    *head = (uint16_t)(cache->used + site->save_count);
    cache->used = *head + (uint32_t)(size + 7) / 8;
    return site;
}
