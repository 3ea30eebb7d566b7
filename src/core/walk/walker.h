/* The walker's state, and the two moves that every walk is made of: to find what frame it stands
 * on, and to step to that frame's caller. They are inline, since a collector makes little else. */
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
    spk_register *registers; /* the frame's, then as many of scratch */
    spk_machine machine;
    spki_map_view view;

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
bool spki_step_carefully(spk_walker *walker, const spki_cached_site *site);

/* Completes `frame` and `machine`, and opens the frame's unit if `unit` is not null. */
bool spki_describe_frame(spk_walker *walker, const spki_cached_site *site, spk_unit *unit);

/* A call may be a unit's last instruction, so its return address may be past the end. */
SPKI_INLINE const spk_code *spki_code_returned_to(const spk_walker *walker, uintptr_t address) {
    return spki_tree_find(walker->view.root, address - 1);
}

/* Reads the return address. Null for a frame of the host's. */
SPKI_INLINE spki_cached_site *spki_identify_frame(spk_walker *walker) {
    uintptr_t address = *walker->frame.return_slot;
    if (walker->options.recover) {
        address = walker->options.recover(walker->options.context, address, walker->frame.sp);
    }
    walker->frame.address = address;
    spki_cached_site *site =
        spki_find_cached(&walker->cache, address, spki_region_stamp(walker->map, address));
    return SPKI_LIKELY(site) ? site : spki_cache_site(walker, address);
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

/* Sets `*caller_sp` and `*return_slot`, and points `registers` at what the unit saved. False if
 * the step's origin gives a caller that cannot be. Each step goes up, so every walk ends. */
SPKI_INLINE bool spki_find_caller(const spk_walker *walker, const spki_cached_site *site,
                                  uintptr_t origin, spk_register *registers, uintptr_t *caller_sp,
                                  uintptr_t **return_slot) {
    uintptr_t sp = walker->frame.sp, end = walker->stack_end;
    uintptr_t caller = origin + site->frame_size;
    uintptr_t slot = caller + (uintptr_t)site->return_offset;
    if (SPKI_UNLIKELY(caller <= sp || caller > end || !spki_is_stack_word(slot, sp, end) ||
                      slot % sizeof(uintptr_t) != 0)) {
        return false;
    }
    for (const spk_saved_register *save = spki_cached_saves(site); (const void *)save != site;
         save++) {
        uintptr_t place = caller + (uintptr_t)save->offset;
        if (SPKI_UNLIKELY(!spki_is_stack_word(place, sp, end))) {
            return false;
        }
        registers[save->reg].data = spki_address_to_pointer(place);
        registers[save->reg].size = sizeof(uintptr_t);
    }
    *caller_sp = caller;
    *return_slot = spki_address_to_pointer(slot);
    return true;
}

bool spki_fail_damaged(spk_walker *walker);

SPKI_INLINE bool spki_step(spk_walker *walker, const spki_cached_site *site) {
    uintptr_t origin;
    if (SPKI_UNLIKELY(site->flags & (SPKI_SITE_LACKS_STEP | SPKI_SITE_SAVES_PAST_TABLE |
                                     SPKI_SITE_HAS_OWN_SAVES) ||
                      !spki_register_value(walker, site->step_register, &origin))) {
        return spki_step_carefully(walker, site);
    }
    return SPKI_LIKELY(spki_find_caller(walker, site, origin, walker->registers, &walker->frame.sp,
                                        &walker->frame.return_slot)) ||
           spki_fail_damaged(walker);
}

#endif
