/* The direct path: finds a site's plan, checks all that it needs, and only then writes. */
#include "exit/state.h"

/* Each check is stricter than spk_deopt_run's, as it asks for whole words. */
SPKI_INLINE bool direct_has_frame(const spki_plan *plan, const spk_machine *machine) {
    uint64_t window = machine->frame_base + (uint64_t)(int64_t)plan->window_offset;
    return SPKI_LIKELY(spki_is_in_process(window, plan->window_size) &&
                       spki_is_within_bounds(machine, window, plan->window_size)) ||
           plan->window_size == 0;
}

SPKI_INLINE uint64_t direct_load(const void *const *sources, const spki_move *move) {
    uint64_t word;
    memcpy(&word, (const char *)sources[move->source] + move->offset, sizeof word);
    return word + move->addend;
}

/* These functions end by calling one another, so that none has registers to save. */
static SPKI_NOINLINE spk_status direct_move(const spk_exit *exits, const spk_exit_unit *unit,
                                            const spki_plan *plan, const spk_machine *machine,
                                            spk_exit_target *target, const uint64_t *registers) {
    static const uint64_t zero = 0;
    const void *sources[SPK_LITERAL + 1];
    sources[SPK_REG] = registers;
    sources[SPK_STACK] = spki_address_to_pointer(machine->frame_base);
    sources[SPKI_FROM_FRAME_BASE] = &machine->frame_base;
    sources[SPK_CONST] = &zero;
    sources[SPK_LITERAL] = unit->literals;
    uint64_t *slots = target->slots;
    target->result = &plan->result;
    spki_fill_dead_slots(exits, slots, plan->result.slot_count);
    const spki_move *move = plan->moves;
    const spki_move *end = move + plan->move_count;
    if (SPKI_FOR_SPEED && exits->rules_only_tag) {
        for (; move != end; move++) {
            slots[move->slot] = (direct_load(sources, move) & exits->masks[move->type]) +
                                exits->addends[move->type];
        }
        return SPK_OK;
    }
    for (; move != end; move++) {
        slots[move->slot] = spki_slot_by_rule(exits, move->type, direct_load(sources, move));
    }
    return SPK_OK;
}

/* Copies the registers that the plan reads from the machine's table into a row. */
static SPKI_NOINLINE spk_status direct_gather(spk_exit *exits, const spk_exit_unit *unit,
                                              const spki_plan *plan, const spk_machine *machine,
                                              spk_exit_target *target, spk_error *error) {
    uint64_t *words = exits->register_words;
    for (const spki_move *move = plan->moves, *end = move + plan->move_count; move != end; move++) {
        if (move->source != SPK_REG) {
            continue;
        }
        size_t reg = (size_t)move->offset / sizeof *words;
        const spk_register *saved = &machine->registers[reg];
        if (!saved->data || saved->size < sizeof *words) {
            return spki_exit_generally(exits, unit, plan->key, machine, target, error);
        }
        memcpy(&words[reg], (char *)saved->data + spki_native_low_part(saved->size, sizeof *words),
               sizeof *words);
    }
    return direct_move(exits, unit, plan, machine, target, words);
}

static SPKI_NOINLINE spk_status direct_run_plan(spk_exit *exits, const spk_exit_unit *unit,
                                                const spki_plan *plan, const spk_machine *machine,
                                                spk_exit_target *target, spk_error *error) {
    if (SPKI_UNLIKELY(
            !plan->result.direct || !machine || !target || machine->struct_size < sizeof *machine ||
            machine->read || !target->slots || plan->result.slot_count > target->capacity ||
            plan->literal_count > unit->literal_count ||
            plan->register_count > machine->register_count || !direct_has_frame(plan, machine))) {
        return spki_exit_generally(exits, unit, plan->key, machine, target, error);
    }
    return SPKI_LIKELY(machine->register_words)
               ? direct_move(exits, unit, plan, machine, target, machine->register_words)
               : direct_gather(exits, unit, plan, machine, target, error);
}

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
