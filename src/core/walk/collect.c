/* The roots of a whole stack. */
#include "walk/root_rules.h"
#include "walk/walker.h"

static SPKI_NOINLINE bool collect_by_rules(spk_walker *walker, const spki_cached_site *site,
                                           const spk_root_visitor *visitor) {
    spk_unit unit;
    spk_error cause;
    if (site->flags & SPKI_SITE_LACKS_MAP) {
        return spki_fail_walk(walker, SPK_ERROR_UNAVAILABLE,
                              site->site == SPK_NO_SITE ? "it has no site, and so no GC map"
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
    return SPKI_LIKELY(!(site->flags & (SPKI_SITE_LACKS_MAP | SPKI_SITE_LACKS_PLAN)) &&
                       spki_register_value(walker, plan->base, &base) &&
                       spki_plan_is_within(plan, base, walker->stack_start, walker->stack_end) &&
                       spki_follow_plan(plan, base, &walker->machine, visitor)) ||
           collect_by_rules(walker, site, visitor);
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
        const spki_cached_site *site = spki_identify_frame(walker);
        goes_on = SPKI_LIKELY(site)
                      ? collect_frame(walker, site, visitor) && spki_step(walker, site)
                      : spki_step_over(walker);
    }
    return spk_walk_end(walker, error);
}
