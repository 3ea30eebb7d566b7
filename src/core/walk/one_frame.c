/* The roots and the saved registers of one frame, for a host that walks the stack itself. */
#include "base/bits.h"
#include "walk/root_plan.h"
#include "walk/root_rules.h"

static spk_status frame_lacks_map(spk_error *error) {
    return spki_fail(error, SPK_ERROR_UNAVAILABLE, "the site has no GC map");
}

/* False, with nothing done, if the rules are needed. */
SPKI_INLINE bool frame_visit_by_plan(const spk_unit *unit, uint32_t site,
                                     const spk_machine *machine, const spk_root_visitor *visitor) {
    spki_root_plan plan;
    if (!spki_plan_roots(unit, site, machine, &plan)) {
        return false;
    }
    uint64_t base = machine->frame_base;
    if (plan.base != SPKI_FRAME_BASE) {
        spk_value origin = spk_mem(SPK_WORD, 0, plan.base);
        if (spki_machine_add_offset(machine, &origin, &base, NULL) != SPK_OK) {
            return false;
        }
    }
    uint64_t start = machine->memory_size ? SPKI_MAX(machine->memory_start, 1) : 1;
    uint64_t end =
        machine->memory_size ? machine->memory_start + machine->memory_size : UINTPTR_MAX;
    return (base | start | end) == (uintptr_t)(base | start | end) &&
           (plan.span == 0 ||
            spki_plan_is_within(&plan, (uintptr_t)base, (uintptr_t)start, (uintptr_t)end)) &&
           spki_follow_plan(&plan, (uintptr_t)base, machine, visitor);
}

spk_status spk_visit_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                           const spk_root_visitor *visitor, spk_error *error) {
    spk_machine machine_copy;
    spk_root_visitor visitor_copy;
    /* A site that has a map exists, so the usual call needs no copy and no other check. */
    bool has_map = spk_site_has_map(unit, site);
    if (SPKI_UNLIKELY(!has_map || !machine || machine->struct_size < sizeof *machine)) {
        spk_status status = spki_machine_open(&machine_copy, machine, unit, site, error);
        if (status != SPK_OK || !has_map) {
            return status != SPK_OK ? status : frame_lacks_map(error);
        }
        machine = &machine_copy;
    }
    if (machine->read) {
        return spki_fail(error, SPK_ERROR_MISUSE,
                         "roots cannot be updated through a read callback");
    }
    spk_status status = spki_take_visitor(&visitor, &visitor_copy, error);
    if (status != SPK_OK || frame_visit_by_plan(unit, site, machine, visitor)) {
        return status;
    }
    return spki_visit_by_rules(unit, site, machine, visitor, error);
}

/* They lie at offsets from the caller's stack pointer, which only the step can give. */
static spk_status frame_find_unit_saves(const spk_machine *machine, spk_step step,
                                        const spk_saved_register *saves, size_t save_count,
                                        spk_register *caller, size_t count, spk_error *error) {
    if (step.kind != SPK_STEP_FROM_REGISTER) {
        return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                         "the unit saves registers, and its step is not from a register: only a "
                         "walker can find them");
    }
    spk_machine at_caller = *machine;
    spk_value origin = spk_mem(SPK_WORD, 0, step.reg);
    spk_status status = spki_machine_add_offset(machine, &origin, &at_caller.frame_base, error);
    at_caller.frame_base += step.frame_size;
    for (size_t i = 0; i < save_count && status == SPK_OK; i++) {
        spk_value place = spk_stack(SPK_ADDR, saves[i].offset);
        status = saves[i].reg < count
                     ? spki_machine_locate(&at_caller, &place, &caller[saves[i].reg], error)
                     : spki_fail_for_room(saves[i].reg, count, error);
    }
    return status;
}

spk_status spk_find_caller_registers(const spk_unit *unit, uint32_t site,
                                     const spk_machine *machine, spk_register *caller, size_t count,
                                     spk_error *error) {
    spk_machine callee;
    spk_status status = spki_machine_open(&callee, machine, unit, site, error);
    if (status != SPK_OK) {
        return status;
    }
    count = caller ? count : 0;
    spk_saved_register saves[SPK_MAX_UNIT_SAVES];
    size_t save_count = spk_read_unit_saved_registers(unit, saves, SPK_MAX_UNIT_SAVES);
    spk_step step = spk_site_step(unit, site);
    if (save_count) {
        status = frame_find_unit_saves(
            &callee, step, saves, SPKI_MIN(save_count, SPK_MAX_UNIT_SAVES), caller, count, error);
    } else if (step.kind != SPK_STEP_FROM_REGISTER && !spk_site_has_map(unit, site)) {
        status = frame_lacks_map(error);
    }
    return status == SPK_OK ? spki_find_site_saves(unit, site, &callee, caller, count, error)
                            : status;
}
