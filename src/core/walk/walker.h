/* The walker's state, and the two moves that every walk is made of: to find what frame it stands
 * on, and to step to that frame's caller. */
#ifndef SPKI_WALK_WALKER_H
#define SPKI_WALK_WALKER_H

#include "base/byte_order.h"
#include "walk/site_cache.h"

typedef enum spki_walk_phase {
    SPKI_WALK_STOPPED,  /* not open, at the stack's end, or failed */
    SPKI_WALK_AT_TOP,   /* no frame has been given out yet */
    SPKI_WALK_ON_FRAME, /* `frame` has been given out, and `site` is its site */
} spki_walk_phase;

struct spk_walker {
    spk_walk_frame frame; /* a walk keeps only `address`, `return_slot` and `sp` up to date */
    uintptr_t stack_start, stack_end;
    spki_site_cache cache;
    spk_code_map *map;
    spk_walker_options options;
    uint32_t least_fixed_size; /* of a usual frame that is SPKI_SITE_IS_FIXED */
    spk_register *registers;   /* the frame's, then as many of scratch */
    spk_machine machine;
    spk_code code; /* the frame's */
    spki_map_view view;
    uintptr_t ahead_address; /* a return address that was looked up early in this view, or 0 */
    spki_found_code ahead_code;

    spki_walk_phase phase;
    spki_cached_site *site; /* null on a frame of the host's */
    spk_status status;
    bool is_quiet; /* formatting a message is not safe in a signal handler */
    const char *options_fault;
    spk_error error;

    spk_allocator allocator;
    size_t size; /* of the one block that holds this, the registers and the cache */
};

/* Stops the walk with an error that names its frame. Returns false. */
bool spki_fail_walk(spk_walker *walker, spk_status status, const char *cause);

void spki_begin_walk(spk_walker *walker, const spk_stack_top *top, bool is_quiet);

/* Each is false if the walk has stopped. */
bool spki_next_frame(spk_walker *walker); /* as spk_walk_next, but it only sets `site` */
bool spki_step_over(spk_walker *walker);
bool spki_step(spk_walker *walker, const spki_cached_site *site);

/* Completes `frame` and `machine`, and opens the frame's unit if `unit` is not null. */
bool spki_describe_frame(spk_walker *walker, const spki_cached_site *site, spk_unit *unit);

/* A call may be a unit's last instruction, so its return address may be past the end. */
SPKI_INLINE spki_found_code spki_code_returned_to(const spk_walker *walker, uintptr_t address) {
    return spki_tree_find(walker->view.root, address - 1);
}

/* Reads the return address into the frame at `sp`. Null if its site is not in the cache. */
SPKI_INLINE spki_cached_site *spki_recall_frame(spk_walker *walker, const uintptr_t *return_slot,
                                                uintptr_t sp) {
    uintptr_t address = *return_slot;
    if (SPKI_UNLIKELY(walker->options.recover)) {
        address = walker->options.recover(walker->options.context, address, sp);
    }
    walker->frame.address = address;
    return spki_find_cached(&walker->cache, address, spki_region_stamp(walker->map, address));
}

/* The same, but null only for a frame of the host's. */
SPKI_INLINE spki_cached_site *spki_identify_frame(spk_walker *walker, const uintptr_t *return_slot,
                                                  uintptr_t sp) {
    spki_cached_site *site = spki_recall_frame(walker, return_slot, sp);
    return SPKI_LIKELY(site) ? site : spki_cache_site(walker, walker->frame.address, sp);
}

/* False if the register was not saved. */
SPKI_INLINE bool spki_register_value(const spk_walker *walker, uint16_t reg, uintptr_t *value) {
    if (reg == walker->options.sp_register) {
        *value = walker->frame.sp;
        return true;
    }
    if (reg >= walker->options.register_count) {
        return false;
    }
    const spk_register *saved = &walker->registers[reg];
    if (!saved->data || saved->size < sizeof *value) {
        return false;
    }
    memcpy(value, (const char *)saved->data + spki_native_low_part(saved->size, sizeof *value),
           sizeof *value);
    return true;
}

/* Whether a word lies in the stack, from the frame's stack pointer on. */
SPKI_INLINE bool spki_is_stack_word(uintptr_t address, uintptr_t sp, uintptr_t stack_end) {
    return address >= sp && address <= stack_end - sizeof(uintptr_t);
}

SPKI_INLINE void spki_set_saved(spk_register *reg, uintptr_t place) {
    reg->data = spki_address_to_pointer(place);
    reg->size = sizeof(uintptr_t);
}

#endif
