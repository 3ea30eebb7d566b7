/* The direct path: finds a site's plan, checks all that it needs, and only then writes. */
#include "base/sized.h"
#include "exit/state.h"

/* Each check is stricter than spk_deopt_run's, as it asks for whole words. */
SPKI_INLINE bool direct_has_frame(const spki_plan *plan, const spk_machine *machine) {
    uint64_t window = machine->frame_base + (uint64_t)(int64_t)plan->window_offset;
    return SPKI_LIKELY(spki_is_in_process(window, plan->window_size) &&
                       spki_is_within_bounds(machine, window, plan->window_size)) ||
           plan->window_size == 0;
}

SPKI_INLINE bool direct_find_registers(const spki_plan *plan, const spk_machine *machine,
                                       uintptr_t *sources) {
    const uint16_t *numbers = (const uint16_t *)(plan->moves + plan->move_count);
    const spk_register *registers = machine->registers;
    size_t known = machine->register_count;
    for (size_t i = 0, count = plan->register_count; i < count; i++) {
        if (SPKI_UNLIKELY(numbers[i] >= known)) {
            return false;
        }
        const spk_register *saved = &registers[numbers[i]];
        if (SPKI_UNLIKELY(!saved->data || saved->size < sizeof(uint64_t))) {
            return false;
        }
        sources[i] = (uintptr_t)saved->data + spki_native_low_part(saved->size, sizeof(uint64_t));
    }
    return true;
}

static SPKI_NOINLINE spk_status direct_run_plan(spk_exit *exits, const spk_exit_unit *unit,
                                                const spki_plan *plan, const spk_machine *machine,
                                                spk_exit_target *target, spk_error *error) {
    static const uint64_t zero = 0;
    uintptr_t *sources = exits->sources;
    if (SPKI_UNLIKELY(!plan->result.direct || !machine || !target ||
                      machine->struct_size < SPKI_END_OF(spk_machine, SPKI_FIRST_END_spk_machine) ||
                      machine->read || !target->slots ||
                      plan->result.slot_count > target->capacity ||
                      plan->literal_end > unit->literal_count || !direct_has_frame(plan, machine) ||
                      !direct_find_registers(plan, machine, sources + SPKI_FROM_REGISTER))) {
        return spki_exit_generally(exits, unit, plan->key, machine, target, error);
    }
    sources[SPKI_FROM_ZERO] = (uintptr_t)&zero;
    sources[SPKI_FROM_FRAME] = (uintptr_t)machine->frame_base;
    sources[SPKI_FROM_LITERALS] = (uintptr_t)unit->literals;
    sources[SPKI_FROM_FRAME_BASE] = (uintptr_t)&machine->frame_base;
    uint64_t *slots = target->slots;
    target->result = &plan->result;
    spki_fill_dead_slots(exits, slots, plan->result.slot_count);
    for (const spki_move *move = plan->moves, *end = move + plan->move_count; move != end; move++) {
        uint64_t word;
        memcpy(&word, spki_address_to_pointer(sources[move->source] + (uintptr_t)move->offset),
               sizeof word);
        slots[move->slot] = spki_slot_by_rule(exits, move->type, word + move->addend);
    }
    return SPK_OK;
}

/* Apart from the lookup, so that a hit saves no registers for these calls. */
static SPKI_NOINLINE spk_status direct_miss(spk_exit *exits, const spk_exit_unit *unit,
                                            uint64_t key, const spk_machine *machine,
                                            spk_exit_target *target, spk_error *error) {
    const spki_plan *plan = exits && unit ? spki_plan_exit(exits, unit, key) : NULL;
    return plan ? direct_run_plan(exits, unit, plan, machine, target, error)
                : spki_exit_generally(exits, unit, key, machine, target, error);
}

static SPKI_NOINLINE spk_status direct_exit(spk_exit *exits, const spk_exit_unit *unit,
                                            uint64_t key, const spk_machine *machine,
                                            spk_exit_target *target, spk_error *error) {
    uint32_t at = SPKI_LIKELY(exits && unit) ? *spki_bucket_of(exits, unit->blob, key) : 0;
    while (SPKI_LIKELY(at != 0)) {
        const spki_plan *plan = spki_plan_at(exits, at);
        if (SPKI_LIKELY(plan->key == key && plan->blob == unit->blob &&
                        plan->version == unit->version)) {
            return direct_run_plan(exits, unit, plan, machine, target, error);
        }
        at = plan->next_in_bucket;
    }
    return direct_miss(exits, unit, key, machine, target, error);
}

spk_status spk_exit_at_site(spk_exit *exits, const spk_exit_unit *unit, uint32_t site,
                            const spk_machine *machine, spk_exit_target *target, spk_error *error) {
    return direct_exit(exits, unit, site, machine, target, error);
}

spk_status spk_exit_at_address(spk_exit *exits, const spk_exit_unit *unit, uintptr_t return_address,
                               const spk_machine *machine, spk_exit_target *target,
                               spk_error *error) {
    uint64_t pc = unit ? (uint64_t)return_address - unit->start : 0;
    uint64_t key = pc <= UINT32_MAX ? SPKI_KEY_OF_PC + pc : SPK_NO_SITE;
    return direct_exit(exits, unit, key, machine, target, error);
}
