#include "walk/root_plan.h"

#include "base/bits.h"

/* Any two offsets within this reach, with a width, are less than 2^16 apart. */
enum { PLAN_REACH = 32000 };

typedef struct root_planner {
    const spk_machine *machine;
    spki_root_plan *plan;
    size_t count; /* of items */
    int32_t low, high;
    uint32_t base; /* UINT32_MAX until a place in the frame sets it */
} root_planner;

SPKI_INLINE int32_t plan_width(const spk_machine *machine, uint8_t type) {
    if (!machine->types && (type == SPK_REF || type == SPK_CREF)) {
        return type == SPK_REF ? (int32_t)sizeof(void *) : (int32_t)sizeof(uint32_t);
    }
    return spki_machine_type(machine, type).width;
}

/* Takes in a place of the frame. False for a register, or a place that a plan cannot name. */
SPKI_INLINE bool plan_reach(root_planner *planner, spk_value place) {
    uint32_t base = place.kind == SPK_STACK ? SPKI_FRAME_BASE : place.reg;
    int32_t width = plan_width(planner->machine, place.type);
    if ((base != planner->base && planner->base != UINT32_MAX) || width == 0 ||
        (place.kind != SPK_STACK && (place.kind != SPK_MEM || base == SPKI_FRAME_BASE)) ||
        place.offset < -PLAN_REACH || place.offset > PLAN_REACH) {
        return false;
    }
    planner->base = base;
    planner->low = SPKI_MIN(planner->low, place.offset);
    planner->high = SPKI_MAX(planner->high, place.offset + width);
    return true;
}

/* The slot or derived pointer, among the first `count` items, that is at `offset`; or null. */
static const spki_plan_item *plan_find(const spki_root_plan *plan, size_t count, int32_t offset) {
    for (size_t i = 0; i < count; i++) {
        if (plan->items[i].slot.offset == offset) {
            return &plan->items[i];
        }
    }
    return NULL;
}

static bool plan_is_pointer(const spk_machine *machine, uint8_t type) {
    spk_type_info info = spki_machine_type(machine, type);
    return info.width == sizeof(uintptr_t) && info.type_class != SPK_CLASS_ENCODED;
}

static bool plan_derived(root_planner *planner, const spk_root *root) {
    spki_root_plan *plan = planner->plan;
    const spki_plan_item *base = plan_find(plan, plan->slot_count, root->other.offset);
    if (!plan_reach(planner, root->place) || !plan_reach(planner, root->other) || !base ||
        base->slot.type != root->other.type ||
        plan_find(plan, planner->count, root->place.offset) ||
        !plan_is_pointer(planner->machine, root->place.type) ||
        !plan_is_pointer(planner->machine, root->other.type)) {
        return false;
    }
    plan->items[planner->count++].derived =
        (spki_planned_derived){(int16_t)root->place.offset, (int16_t)root->other.offset};
    plan->derived_count++;
    return true;
}

/* A root in a register, or a register that is saved in the frame. */
static bool plan_register(root_planner *planner, const spk_root *root) {
    bool is_saved = root->kind == SPK_ROOT_SAVED;
    uint16_t reg = is_saved ? root->other.reg : root->place.reg;
    if (reg > UINT8_MAX || (is_saved && !plan_reach(planner, root->place))) {
        return false;
    }
    planner->plan->items[planner->count++].reg =
        (spki_planned_register){(int16_t)root->place.offset, root->place.type, (uint8_t)reg};
    ++*(is_saved ? &planner->plan->save_count : &planner->plan->register_count);
    return true;
}

/* All roots but the slots, one kind after another. Any other kind leaves the count short. */
static SPKI_NOINLINE bool plan_other_roots(root_planner *planner, const spk_root *roots,
                                           size_t count) {
    static const uint8_t kinds[] = {SPK_ROOT_DERIVED, SPK_ROOT_PLAIN, SPK_ROOT_SAVED};
    for (size_t k = 0; k < sizeof kinds; k++) {
        for (const spk_root *root = roots; root < roots + count; root++) {
            if (root->kind != kinds[k] ||
                (root->kind == SPK_ROOT_PLAIN && root->place.kind != SPK_REG)) {
                continue;
            }
            if (!(root->kind == SPK_ROOT_DERIVED ? plan_derived(planner, root)
                                                 : plan_register(planner, root))) {
                return false;
            }
        }
    }
    return planner->count == count;
}

bool spki_plan_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                     spki_root_plan *plan) {
    spk_root roots[SPKI_MOST_PLANNED];
    uint64_t cursor = 0;
    size_t count = spk_read_roots(unit, site, &cursor, roots, SPKI_MOST_PLANNED);
    if (count == SPKI_MOST_PLANNED) {
        return false;
    }
    root_planner planner = {machine, plan, 0, PLAN_REACH, -PLAN_REACH, UINT32_MAX};
    uint64_t seen = 0; /* a bit for each offset, which far offsets share */
    for (const spk_root *root = roots; root < roots + count; root++) {
        spk_value place = root->place;
        if (root->kind != SPK_ROOT_PLAIN || place.kind == SPK_REG) {
            continue;
        }
        uint64_t bit = (uint64_t)1 << place.index / 4 % 64;
        if (!plan_reach(&planner, place) ||
            (seen & bit && plan_find(plan, planner.count, place.offset))) {
            return false;
        }
        seen |= bit;
        plan->items[planner.count++].slot =
            (spki_planned_slot){(int16_t)place.offset, place.type, 0};
    }
    plan->slot_count = (uint8_t)planner.count;
    plan->derived_count = plan->register_count = plan->save_count = 0;
    if (planner.count != count) {
        root_planner copy = planner; /* so that the loop's own can stay in registers */
        if (!plan_other_roots(&copy, roots, count)) {
            return false;
        }
        planner = copy;
    }
    bool is_empty = planner.base == UINT32_MAX;
    plan->low = (int16_t)(is_empty ? 0 : planner.low);
    plan->span = (uint16_t)(is_empty ? 0 : planner.high - planner.low);
    plan->base = (uint16_t)planner.base;
    return true;
}

/* ---- Following ---- */

/* Adds to each derived pointer its base times `sign`. */
static void plan_shift_derived(const spki_root_plan *plan, uintptr_t base, uintptr_t sign) {
    for (size_t i = 0; i < plan->derived_count; i++) {
        spki_planned_derived item = plan->items[plan->slot_count + i].derived;
        void *place = spki_address_to_pointer(base + (uintptr_t)item.offset);
        uintptr_t pointer, object;
        memcpy(&pointer, place, sizeof pointer);
        memcpy(&object, spki_address_to_pointer(base + (uintptr_t)item.base_offset), sizeof object);
        pointer += sign * object;
        memcpy(place, &pointer, sizeof pointer);
    }
}

bool spki_follow_any_plan(const spki_root_plan *plan, uintptr_t base, const spk_machine *machine,
                          const spk_root_visitor *visitor) {
    const spki_plan_item *registers = plan->items + plan->slot_count + plan->derived_count;
    uintptr_t addresses[SPKI_MOST_PLANNED];
    size_t count = plan->register_count;
    /* Only now can it be seen whether a register's place is also named otherwise. */
    for (size_t i = 0; i < count; i++) {
        spk_value place = spk_reg(registers[i].reg.type, registers[i].reg.reg);
        spk_location location;
        if (spki_machine_locate(machine, &place, &location, NULL) != SPK_OK) {
            return false;
        }
        addresses[i] = (uintptr_t)spki_location_address(&location);
        bool is_named_twice = addresses[i] - (base + (uintptr_t)plan->low) < plan->span;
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
