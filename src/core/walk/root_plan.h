/* A site's roots, decoded into a flat list that can be kept and followed many times.
 *
 * A plan is made only for a map in which no place is named twice, so it needs no rule for one that
 * is. Whatever cannot be planned, or followed on some machine, goes to root_rules.c, which has all
 * the rules and all the errors. */
#ifndef SPKI_WALK_ROOT_PLAN_H
#define SPKI_WALK_ROOT_PLAN_H

#include "base/bits.h"
#include "deopt/machine.h"
#include "format/slots.h"

enum { SPKI_MOST_PLANNED = 64, SPKI_FRAME_BASE = UINT16_MAX };

typedef struct spki_planned_register {
    int16_t offset; /* where the caller's value is saved; 0 for a root in the register itself */
    uint8_t type;
    uint8_t reg;
} spki_planned_register;

/* Both are whole words, and the base is one of the plan's slots. */
typedef struct spki_planned_derived {
    int16_t offset, base_offset;
} spki_planned_derived;

typedef union spki_plan_item {
    spki_slot slot;
    spki_planned_register reg;
    spki_planned_derived derived;
} spki_plan_item;

typedef struct spki_root_plan {
    int16_t low;   /* all that is in the frame lies in the `span` bytes from this offset */
    uint16_t span; /* 0 if nothing is */
    uint16_t base; /* the register that offsets count from, or SPKI_FRAME_BASE */
    uint8_t slot_count, derived_count, register_count, save_count;
    spki_plan_item items[SPKI_MOST_PLANNED]; /* in the order of those counts */
} spki_root_plan;

SPKI_INLINE size_t spki_plan_item_count(const spki_root_plan *plan) {
    return (size_t)plan->slot_count + plan->derived_count + plan->register_count + plan->save_count;
}

/* Any two offsets within this reach, with a width, are less than 2^16 apart. */
enum { SPKI_PLAN_REACH = 32000 };

/* The widest type of the first `count` slots, or UINT32_MAX if one has no width. */
uint32_t spki_widest_slot(const spki_root_plan *plan, size_t count, const spk_machine *machine);

/* Completes a plan whose items are the slots that were read. False if there can be none. */
SPKI_INLINE bool spki_plan_slots(spki_root_plan *plan, const spki_slots_read *read,
                                 const spk_machine *machine) {
    uint32_t width = machine->types || read->other_types
                         ? spki_widest_slot(plan, read->count, machine)
                         : sizeof(void *);
    uint32_t is_filled = (uint32_t)spki_all_if(read->count != 0);
    plan->low = (int16_t)((uint32_t)read->low & is_filled);
    plan->span = (uint16_t)(((uint32_t)read->high - (uint32_t)read->low + width) & is_filled);
    plan->base = SPKI_FRAME_BASE;
    plan->slot_count = (uint8_t)read->count;
    plan->derived_count = plan->register_count = plan->save_count = 0;
    return read->low >= -SPKI_PLAN_REACH && read->high <= SPKI_PLAN_REACH && width <= SPK_MAX_WIDTH;
}

/* For any map. Of the machine, only the types matter. False if the site has no map, or can have no
 * plan. */
bool spki_plan_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                     spki_root_plan *plan);

/* The same, but quickly for the usual map. */
SPKI_INLINE bool spki_plan_site(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                                spki_root_plan *plan) {
    spki_slots_read read;
    return (SPKI_FOR_SPEED && spki_read_slots(unit, site, &plan->items->slot, &read) &&
            spki_plan_slots(plan, &read, machine)) ||
           spki_plan_roots(unit, site, machine, plan);
}

SPKI_INLINE uintptr_t spki_offset_from(uintptr_t base, intptr_t offset) {
    return base + (uintptr_t)offset;
}

/* Whether the plan's places lie in [start, end). */
SPKI_INLINE bool spki_plan_is_within(const spki_root_plan *plan, uintptr_t base, uintptr_t start,
                                     uintptr_t end) {
    uintptr_t low = spki_offset_from(base, plan->low);
    return low >= start && low <= end && plan->span <= end - low;
}

SPKI_INLINE void spki_visit_slots(const spki_root_plan *plan, uintptr_t base,
                                  const spk_root_visitor *visitor) {
    for (const spki_plan_item *item = plan->items, *end = item + plan->slot_count; item < end;
         item++) {
        visitor->visit(visitor->context,
                       spki_address_to_pointer(spki_offset_from(base, item->slot.offset)),
                       item->slot.type);
    }
}

bool spki_follow_any_plan(const spki_root_plan *plan, uintptr_t base, const spk_machine *machine,
                          const spk_root_visitor *visitor);

/* The plan is within bounds. False, with nothing done, if its registers need the rules. */
SPKI_INLINE bool spki_follow_plan(const spki_root_plan *plan, uintptr_t base,
                                  const spk_machine *machine, const spk_root_visitor *visitor) {
    if (SPKI_FOR_SPEED && SPKI_UNLIKELY(plan->derived_count | plan->register_count)) {
        return spki_follow_any_plan(plan, base, machine, visitor);
    }
    spki_visit_slots(plan, base, visitor);
    return true;
}

#endif
