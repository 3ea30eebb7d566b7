/* The roots of a whole stack. */
#include "walk/prefetch.h"
#include "walk/root_rules.h"
#include "walk/walker.h"

static SPKI_NOINLINE SPKI_COLD bool collect_by_rules(spk_walker *walker,
                                                     const spki_cached_site *site,
                                                     const spk_root_visitor *visitor) {
    spk_unit unit;
    spk_error cause;
    if (site->flags & SPKI_SITE_LACKS_MAP) {
        return spki_fail_walk(walker, SPK_ERROR_UNAVAILABLE,
                              site->site == SPK_NO_SITE
                                  ? "it has no site at that return address, and so no GC map"
                                  : "its site has no GC map");
    }
    if (!spki_describe_frame(walker, site, &unit)) {
        return false;
    }
    spk_status status = spki_visit_by_rules(&unit, site->site, &walker->machine, visitor, &cause);
    return status == SPK_OK || spki_fail_walk(walker, status, cause.message);
}

SPKI_INLINE bool collect_frame(spk_walker *walker, const spki_cached_site *site,
                               const spk_root_visitor *visitor) {
    const spki_root_plan *plan = &site->plan;
    uintptr_t base;
    spki_prefetch_stack(walker->frame.sp);
    return SPKI_LIKELY(!(site->flags & (SPKI_SITE_LACKS_MAP | SPKI_SITE_LACKS_PLAN)) &&
                       spki_register_value(walker, plan->base, &base) &&
                       spki_plan_is_within(plan, base, walker->stack_start, walker->stack_end) &&
                       spki_follow_plan(plan, base, &walker->machine, visitor)) ||
           collect_by_rules(walker, site, visitor);
}

/* Visits and steps frames for as long as they are fixed, which leaves one bound to check for each.
 * Returns the site of the first other frame. */
SPKI_INLINE const spki_cached_site *collect_fixed_frames(spk_walker *walker,
                                                         const spk_root_visitor *visitor) {
    uintptr_t sp = walker->frame.sp, *return_slot = walker->frame.return_slot;
    size_t room = sp % sizeof sp == 0 ? walker->stack_end - sp : 0;
    const spki_cached_site *site = spki_identify_frame(walker, return_slot, sp);
    while (SPKI_FOR_SPEED && site &&
           SPKI_LIKELY(site->flags & SPKI_SITE_IS_FIXED && site->reach <= room)) {
        uintptr_t base = sp;
        sp += site->frame_size;
        room -= site->frame_size;
        return_slot = spki_address_to_pointer(sp + (uintptr_t)site->return_offset);
        /* The count of roots cannot be predicted. Asking for the caller first hides that stall. */
        const spki_cached_site *caller = spki_recall_frame(walker, return_slot, sp);
        spki_prefetch_stack(base);
        spki_visit_slots(&site->plan, base, visitor);
        if (site->save_count) {
            spk_register *registers = walker->registers;
            for (const spk_saved_register *save = spki_cached_saves(site);
                 (const void *)save != site; save++) {
                spki_set_saved(&registers[save->reg], sp + (uintptr_t)save->offset);
            }
        }
        site = SPKI_LIKELY(caller) ? caller : spki_cache_site(walker, walker->frame.address, sp);
    }
    walker->frame.sp = sp;
    walker->frame.return_slot = return_slot;
    return site;
}

spk_status spk_walk_roots(spk_walker *walker, const spk_stack_top *top,
                          const spk_root_visitor *visitor, spk_error *error) {
    spk_root_visitor copy;
    spk_status status = spki_take_visitor(&visitor, &copy, error);
    if (status != SPK_OK) {
        spk_walk_end(walker, NULL);
        return status;
    }
    spk_walk_begin(walker, top);
    for (bool goes_on = walker && walker->phase != SPKI_WALK_STOPPED; goes_on;) {
        const spki_cached_site *site = collect_fixed_frames(walker, visitor);
        goes_on = SPKI_LIKELY(site)
                      ? collect_frame(walker, site, visitor) && spki_step(walker, site)
                      : spki_step_over(walker);
    }
    return spk_walk_end(walker, error);
}
