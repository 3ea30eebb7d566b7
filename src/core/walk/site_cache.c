#include "base/bits.h"
#include "walk/walker.h"

enum { CACHE_BYTES_A_HEAD = 16 };

SPKI_COLD size_t spki_size_cache(spki_site_cache *cache, size_t size) {
    size_t head_count = (size_t)1 << spki_highest_bit(size / CACHE_BYTES_A_HEAD | 1);
    size_t head_bytes = head_count * sizeof *cache->heads;
    size_t words = size > head_bytes ? (size - head_bytes) / 8 : 0;
    cache->head_mask = (uint32_t)head_count - 1;
    cache->capacity = (uint32_t)SPKI_MAX(words, 1 + SPKI_MOST_SITE_WORDS);
    return (size_t)cache->capacity * 8 + head_bytes;
}

SPKI_INLINE void cache_empty(spki_site_cache *cache) {
    cache->heads[0] = 0;
    if (cache->head_mask) {
        memset(cache->heads, 0, ((size_t)cache->head_mask + 1) * sizeof *cache->heads);
    }
    cache->used = 1;
}

SPKI_COLD void spki_place_cache(spki_site_cache *cache, void *memory) {
    cache->words = memory;
    cache->heads = (uint16_t *)(cache->words + cache->capacity);
    cache->words[0] = 0;
    cache_empty(cache);
}

/* ---- Decoding ---- */

/* Whether a word at `offset` from the caller's stack pointer lies within the frame. */
SPKI_INLINE bool cache_is_in_frame(uint32_t frame_size, int32_t offset) {
    return 0 - (uint32_t)offset >= sizeof(uintptr_t) && 0 - (uint32_t)offset <= frame_size;
}

/* Makes now, for a frame of a fixed size, the checks that spki_step would make at each visit. */
static void cache_judge_fixed(const spk_walker_options *options, spki_cached_site *site) {
    const spki_root_plan *plan = &site->plan;
    uint32_t size = site->frame_size, reach = SPKI_MAX(size, (uint32_t)(plan->low + plan->span));
    if (!SPKI_FOR_SPEED || site->flags || plan->derived_count || plan->register_count ||
        site->step_register != options->sp_register || plan->base != options->sp_register ||
        plan->low < 0 || reach > UINT16_MAX || !cache_is_in_frame(size, site->return_offset) ||
        (size | (uint32_t)site->return_offset) % sizeof(uintptr_t) != 0) {
        return;
    }
    for (size_t i = 0; i < site->save_count; i++) {
        if (!cache_is_in_frame(size, spki_cached_saves(site)[i].offset)) {
            return;
        }
    }
    site->reach = (uint16_t)reach;
    site->flags = SPKI_SITE_IS_FIXED;
}

/* A plan with nothing in the frame must not need a frame pointer. */
SPKI_INLINE uint16_t cache_frame_base(const spk_walker_options *options,
                                      const spki_root_plan *plan) {
    uint64_t needs_fp = spki_all_if(!options->base_is_sp) & spki_all_if(plan->span != 0);
    return (uint16_t)(options->sp_register ^
                      ((options->sp_register ^ options->fp_register) & needs_fp));
}

SPKI_INLINE void cache_set_usual_step(const spk_walker_options *options, uint32_t frame_size,
                                      spki_cached_site *site) {
    if (options->steps_by_size) {
        site->step_register = options->sp_register;
        site->frame_size = frame_size + options->frame_size_bias;
        site->flags |= frame_size == 0 || site->frame_size < frame_size ? SPKI_SITE_LACKS_STEP : 0;
    } else {
        site->step_register = options->fp_register;
        site->frame_size = 0 - (uint32_t)options->saved_fp_offset;
    }
}

SPKI_INLINE spk_saved_register cache_usual_save(const spk_walker_options *options) {
    return (spk_saved_register){options->saved_fp_offset, options->fp_register, 0};
}

/* Fills in the saves at `saves`, and the site that follows them. */
static SPKI_NOINLINE spki_cached_site *cache_decode_any(const spk_walker *walker,
                                                        const spki_code_entry *code, uint32_t pc,
                                                        spk_saved_register *saves) {
    const spk_walker_options *options = &walker->options;
    spk_unit unit;
    spk_open(&unit, code->blob, code->blob_size); /* no blob gives a unit with no sites */
    uint32_t number = spk_find_site(&unit, pc);
    bool is_in_range = number == SPK_NO_SITE && spki_has_step_ranges(&unit);
    spk_step step =
        spk_site_step(&unit, is_in_range ? spk_find_site_at_or_after(&unit, pc) : number);

    /* The usual save comes first, so that a unit which says otherwise wins. */
    saves[0] = cache_usual_save(options);
    size_t count = step.kind == SPK_STEP_USUAL && options->saved_fp_offset != 0;
    count += spk_read_unit_saved_registers(&unit, saves + count, SPK_MAX_UNIT_SAVES);
    spki_cached_site *site = (spki_cached_site *)(saves + count);
    site->site = number;
    site->save_count = (uint8_t)count;
    site->return_offset = step.return_offset ? step.return_offset : options->return_offset;
    site->step_register = step.reg;
    site->frame_size = step.frame_size;
    site->flags = step.kind > SPK_STEP_FROM_REGISTER ? SPKI_SITE_LACKS_STEP : 0;
    if (step.kind == SPK_STEP_USUAL) {
        cache_set_usual_step(options, step.frame_size, site);
    }
    while (count > 0 && saves[count - 1].reg < options->register_count) {
        count--;
    }
    site->flags |= count ? SPKI_SITE_SAVES_PAST_TABLE : 0;

    spki_root_plan *plan = &site->plan;
    if (spki_plan_site(&unit, number, &walker->machine, plan)) {
        site->flags |= plan->save_count ? SPKI_SITE_HAS_OWN_SAVES : 0;
    } else {
        memset(plan, 0, offsetof(spki_root_plan, items));
        site->flags |= spk_site_has_map(&unit, number)
                           ? SPKI_SITE_LACKS_PLAN | SPKI_SITE_HAS_OWN_SAVES
                       : code->has_no_roots ? 0
                                            : SPKI_SITE_LACKS_MAP;
    }
    if (plan->base == SPKI_FRAME_BASE || plan->span == 0) {
        plan->base = cache_frame_base(options, plan);
    }
    cache_judge_fixed(options, site);
    site->flags |= spk_site_handler(&unit, number) != SPK_NO_PC ? SPKI_SITE_HAS_HANDLER : 0;
    return site;
}

SPKI_COLD uint32_t spki_least_fixed_size(const spk_walker_options *options) {
    uint32_t least = 0 - (uint32_t)SPKI_MIN(options->return_offset, options->saved_fp_offset);
    return SPKI_FOR_SPEED && options->steps_by_size && options->base_is_sp &&
                   cache_is_in_frame(least, options->return_offset) &&
                   (uint32_t)options->return_offset % sizeof(uintptr_t) == 0 &&
                   (!options->saved_fp_offset || cache_is_in_frame(least, options->saved_fp_offset))
               ? least
               : UINT32_MAX;
}

/* The same, or null, for a site with the usual step and the usual map. */
SPKI_INLINE spki_cached_site *cache_decode_usual(const spk_walker *walker,
                                                 const spki_code_entry *code, uint32_t pc,
                                                 spk_saved_register *saves) {
    const spk_walker_options *options = &walker->options;
    bool saves_fp = options->saved_fp_offset != 0;
    spki_cached_site *site = (spki_cached_site *)(saves + saves_fp);
    spki_slots_read read;
    if (!SPKI_FOR_SPEED ||
        !spki_read_sketched_slots(&code->sketch, code->blob, code->blob_size, pc,
                                  &site->plan.items->slot, &read) ||
        !spki_plan_slots(&site->plan, &read, &walker->machine)) {
        return NULL;
    }
    if (saves_fp) {
        saves[0] = cache_usual_save(options);
    }
    site->site = read.site;
    site->save_count = saves_fp;
    site->return_offset = options->return_offset;
    site->flags = 0;
    cache_set_usual_step(options, code->sketch.frame_size, site);
    uint32_t size = site->frame_size,
             reach = SPKI_MAX(size, (uint32_t)(site->plan.low + site->plan.span));
    if (size >= walker->least_fixed_size && size % sizeof(uintptr_t) == 0 && read.low >= 0 &&
        reach <= UINT16_MAX && !site->flags) {
        site->flags = SPKI_SITE_IS_FIXED;
        site->reach = (uint16_t)reach;
    }
    site->plan.base = cache_frame_base(options, &site->plan);
    return site;
}

/* Misses come in runs, and both the search and the decoding mostly wait for loads. So where the
 * sketch tells the frame's size, the caller's unit is looked up now, and the two waits overlap.
 * That is left out if its site seems to be in the cache; word 0 stands for an empty chain. */
SPKI_INLINE void cache_look_ahead(spk_walker *walker, const spki_code_entry *code, uintptr_t sp) {
    uintptr_t size = (uintptr_t)code->sketch.frame_size + walker->options.frame_size_bias;
    uintptr_t slot = sp + size + (uintptr_t)walker->options.return_offset;
    if (SPKI_FOR_SPEED && size >= walker->least_fixed_size && slot % sizeof slot == 0 &&
        sp <= walker->stack_end && size <= walker->stack_end - sp) {
        uintptr_t address = *(const uintptr_t *)spki_address_to_pointer(slot);
        size_t newest = *spki_cache_head(&walker->cache, address);
        if (((const spki_cached_site *)(walker->cache.words + newest))->address != address) {
            walker->ahead_address = address;
            walker->ahead_code = spki_code_returned_to(walker, address);
        }
    }
}

spki_cached_site *spki_cache_site(spk_walker *walker, uintptr_t address, uintptr_t sp) {
    spki_found_code code = SPKI_FOR_SPEED && address && address == walker->ahead_address
                               ? walker->ahead_code
                               : spki_code_returned_to(walker, address);
    if (!code.entry) {
        return NULL;
    }
    cache_look_ahead(walker, code.entry, sp);
    spki_site_cache *cache = &walker->cache;
    if (cache->capacity - cache->used < SPKI_MOST_SITE_WORDS) {
        cache_empty(cache);
    }
    uint32_t pc = (uint32_t)(address - code.start);
    spk_saved_register *room = (spk_saved_register *)(cache->words + cache->used);
    spki_cached_site *site = cache_decode_usual(walker, code.entry, pc, room);
    site = SPKI_LIKELY(site) ? site : cache_decode_any(walker, code.entry, pc, room);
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
