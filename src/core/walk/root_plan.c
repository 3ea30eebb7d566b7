#include "walk/root_plan.h"

_Static_assert((int)SPKI_MOST_PLANNED >= (int)SPKI_MOST_SLOTS &&
                   sizeof(spki_plan_item) == sizeof(spki_slot),
               "slots are read straight into a plan");

static uint32_t plan_widen(uint32_t width, const spk_machine *machine, uint8_t type) {
    uint32_t own = spki_machine_type(machine, type).width;
    return own ? SPKI_MAX(width, own) : UINT32_MAX;
}

uint32_t spki_widest_slot(const spki_root_plan *plan, size_t count, const spk_machine *machine) {
    uint32_t width = 0;
    for (size_t i = 0; SPKI_FOR_SPEED && i < count; i++) {
        uint8_t type = plan->items[i].slot.type;
        width =
            i && type == plan->items[i - 1].slot.type ? width : plan_widen(width, machine, type);
    }
    return width;
}

/* The slot or derived pointer, among the first `count` items, that is at `offset`; or null. */
static SPKI_NOINLINE const spki_plan_item *plan_find(const spki_root_plan *plan, size_t count,
                                                     int32_t offset) {
    for (size_t i = 0; i < count; i++) {
        if (plan->items[i].slot.offset == offset) {
            return &plan->items[i];
        }
    }
    return NULL;
}

static SPKI_NOINLINE bool plan_is_pointer(const spk_machine *machine, uint8_t type) {
    spk_type_info info = spki_machine_type(machine, type);
    return info.width == sizeof(uintptr_t) && info.type_class != SPK_CLASS_ENCODED;
}

static bool plan_have_one_base(const spk_value *place, const spk_value *other) {
    return place->kind == other->kind && place->reg == other->reg;
}

/* The groups of a plan's items, in their order. A tagged root is in none. */
typedef enum plan_group { PLAN_SLOT, PLAN_DERIVED, PLAN_REGISTER, PLAN_SAVE, PLAN_NONE } plan_group;

static plan_group plan_group_of(const spk_root *root) {
    return root->kind == SPK_ROOT_PLAIN ? (root->place.kind == SPK_REG ? PLAN_REGISTER : PLAN_SLOT)
           : root->kind == SPK_ROOT_DERIVED ? PLAN_DERIVED
           : root->kind == SPK_ROOT_SAVED   ? PLAN_SAVE
                                            : PLAN_NONE;
}

/* Fills in item `count`. False if the root cannot be one. */
static bool plan_item(spki_root_plan *plan, size_t count, const spk_machine *machine,
                      const spk_root *root, plan_group group) {
    spki_plan_item *item = &plan->items[count];
    int16_t offset = (int16_t)root->place.offset;
    if (group == PLAN_SLOT) {
        plan->slot_count++;
        item->slot = (spki_slot){offset, root->place.type, 0};
        return !plan_find(plan, count, offset);
    }
    if (group == PLAN_DERIVED) {
        const spki_plan_item *base = plan_find(plan, plan->slot_count, root->other.offset);
        plan->derived_count++;
        item->derived = (spki_planned_derived){offset, (int16_t)root->other.offset};
        return base && base->slot.type == root->other.type && !plan_find(plan, count, offset) &&
               plan_have_one_base(&root->place, &root->other) &&
               plan_is_pointer(machine, root->place.type) &&
               plan_is_pointer(machine, root->other.type);
    }
    uint16_t reg = group == PLAN_SAVE ? root->other.reg : root->place.reg;
    ++*(group == PLAN_SAVE ? &plan->save_count : &plan->register_count);
    item->reg = (spki_planned_register){offset, root->place.type, (uint8_t)reg};
    return reg <= UINT8_MAX;
}

bool spki_plan_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                     spki_root_plan *plan) {
    spk_root roots[SPKI_MOST_PLANNED];
    uint64_t cursor = 0;
    size_t count = spk_read_roots(unit, site, &cursor, roots, SPKI_MOST_PLANNED), planned = 0;
    const spk_value *first = NULL; /* of the places in the frame */
    int32_t low = SPKI_PLAN_REACH, high = -SPKI_PLAN_REACH;
    uint32_t width = 0;
    memset(plan, 0, offsetof(spki_root_plan, items));
    /* A build for size plans only slots. */
    plan_group end = SPKI_FOR_SPEED ? PLAN_NONE : PLAN_DERIVED;
    for (plan_group group = PLAN_SLOT; group < end && planned < count; group++) {
        for (const spk_root *root = roots; root < roots + count; root++) {
            const spk_value *place = &root->place;
            if (plan_group_of(root) != group) {
                continue;
            }
            if (group != PLAN_REGISTER) {
                first = first ? first : place;
                low = SPKI_MIN(low, place->offset);
                high = SPKI_MAX(high, place->offset);
                width = plan_have_one_base(place, first) ? plan_widen(width, machine, place->type)
                                                         : UINT32_MAX;
            }
            if (!plan_item(plan, planned++, machine, root, group)) {
                return false;
            }
        }
    }
    plan->base = first && first->kind == SPK_MEM ? first->reg : SPKI_FRAME_BASE;
    if (first) {
        plan->low = (int16_t)low;
        plan->span = (uint16_t)((uint32_t)high - (uint32_t)low + width);
    }
    return planned == count && count < SPKI_MOST_PLANNED && low >= -SPKI_PLAN_REACH &&
           high <= SPKI_PLAN_REACH && width <= SPK_MAX_WIDTH &&
           (first ? first->kind == SPK_STACK || plan->base != SPKI_FRAME_BASE
                  : spk_site_has_map(unit, site));
}

/* ---- Following ---- */

/* Adds to each derived pointer its base times `sign`. */
static SPKI_NOINLINE void plan_shift_derived(const spki_root_plan *plan, uintptr_t base,
                                             uintptr_t sign) {
    for (size_t i = 0; SPKI_FOR_SPEED && i < plan->derived_count; i++) {
        spki_planned_derived item = plan->items[plan->slot_count + i].derived;
        void *place = spki_address_to_pointer(spki_offset_from(base, item.offset));
        uintptr_t pointer, object;
        memcpy(&pointer, place, sizeof pointer);
        memcpy(&object, spki_address_to_pointer(spki_offset_from(base, item.base_offset)),
               sizeof object);
        pointer += sign * object;
        memcpy(place, &pointer, sizeof pointer);
    }
}

bool spki_follow_any_plan(const spki_root_plan *plan, uintptr_t base, const spk_machine *machine,
                          const spk_root_visitor *visitor) {
    const spki_plan_item *registers = plan->items + plan->slot_count + plan->derived_count;
    uintptr_t addresses[SPKI_MOST_PLANNED];
    size_t count = SPKI_FOR_SPEED ? plan->register_count : 0;
    /* Only now can it be seen whether a register's place is also named otherwise. */
    for (size_t i = 0; i < count; i++) {
        spk_value place = spk_reg(registers[i].reg.type, registers[i].reg.reg);
        spki_location location;
        if (spki_machine_locate(machine, &place, &location, NULL) != SPK_OK) {
            return false;
        }
        addresses[i] = (uintptr_t)spki_location_address(&location);
        bool is_named_twice = addresses[i] - spki_offset_from(base, plan->low) < plan->span;
        for (size_t j = 0; j < i; j++) {
            is_named_twice |= addresses[j] == addresses[i];
        }
        if (is_named_twice) {
            return false;
        }
    }
    plan_shift_derived(plan, base, UINTPTR_MAX);
    spki_visit_slots(plan, base, visitor);
    for (size_t i = 0; i < count; i++) {
        visitor->visit(visitor->context, spki_address_to_pointer(addresses[i]),
                       registers[i].reg.type);
    }
    plan_shift_derived(plan, base, 1);
    return true;
}
