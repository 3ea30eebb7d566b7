/* The general path: the steps of spk_deopt_run, with boxing before the locks, and then the slots.
 * Each exit in progress has a level of its own, so a callback may exit again, and all that a
 * callback leaves behind is in a level that spk_exit_unwind finds. */
#include "exit/state.h"

size_t spk_exit_depth(const spk_exit *exits) {
    return exits ? exits->depth : 0;
}

void spk_exit_unwind(spk_exit *exits, size_t depth) {
    while (spk_exit_depth(exits) > depth) {
        spki_exit_level *level = exits->level;
        spki_deopt_end(&level->deopt);
        if (exits->level == level) { /* or `release` began an exit, and left that */
            exits->level = level->outer;
            exits->depth--;
        }
    }
}

static spki_exit_level *general_enter(spk_exit *exits) {
    spki_exit_level **next = exits->level ? &exits->level->inner : &exits->first_level;
    if (!*next) {
        spki_exit_level *level = spki_allocate_zeroed(&exits->allocator, 1, sizeof *level);
        if (!level) {
            return NULL;
        }
        level->deopt.allocator = exits->allocator;
        level->deopt.host = exits->host;
        level->deopt.box = exits->options.box;
        level->outer = exits->level;
        *next = level;
    }
    exits->depth++;
    return exits->level = *next;
}

/* Leaves each of the site's values dead, a handle, or bits that their type's rule applies to. */
static spk_status general_box(const spk_exit *exits, spk_deopt *deopt) {
    for (size_t i = 0; i < deopt->site_slot_count; i++) {
        spk_datum *datum = &deopt->slots.items[i];
        bool is_bits = datum->form == SPK_DATUM_BITS;
        /* Plain pieces are of type `word`, even if they are wider than one. */
        bool is_cut = datum->type == SPK_WORD &&
                      datum->width > spki_machine_type(&deopt->machine, SPK_WORD).width;
        if (datum->form == SPK_DATUM_BYTES ||
            (is_bits && (exits->obstacles[datum->type] == SPKI_TYPE_IS_BOXED || is_cut))) {
            spk_status status = spki_host_ask(deopt, SPKI_CALLBACK_BOX, datum, datum);
            if (status != SPK_OK) {
                return status;
            }
            if (datum->form == SPK_DATUM_BYTES) {
                return spki_fail(deopt->error, SPK_ERROR_MISUSE, "`box` returned bytes");
            }
            datum->type = datum->form == SPK_DATUM_BITS ? SPKI_TYPE_OF_SLOT : datum->type;
        }
        if (datum->form == SPK_DATUM_HANDLE && !exits->options.slot_of) {
            return spki_host_failed(deopt, SPKI_CALLBACK_SLOT_OF, false, 0);
        }
    }
    return SPK_OK;
}

/* Returns the datum after the last. */
static SPKI_NOINLINE const spk_datum *general_write(const spk_exit *exits, const spk_datum *data,
                                                    size_t count, uint64_t *slots, size_t slot) {
    for (const spk_datum *end = data + count; data != end; data++, slot++) {
        if (data->form == SPK_DATUM_BITS) {
            slots[slot] = spki_slot_by_rule(exits, data->type, data->bits);
        } else if (data->form == SPK_DATUM_HANDLE) {
            slots[slot] = exits->options.slot_of(exits->host.context, data);
        }
    }
    return data;
}

static void general_write_slots(const spk_exit *exits, const spki_exit_level *level,
                                uint64_t *slots) {
    const spk_deopt *deopt = &level->deopt;
    const spk_exit_result *result = &level->result;
    const spk_datum *data = deopt->slots.items;
    spki_fill_dead_slots(exits, slots, result->slot_count);
    for (size_t i = 0; i < deopt->monitors.count; i++) {
        data = general_write(exits, data, 1, slots, result->first_monitor + 2 * i);
        slots[result->first_monitor + 2 * i + 1] = deopt->monitors.items[i].lock_address;
    }
    for (size_t i = 0; i < result->frame_count; i++) {
        const spk_exit_frame *frame = &result->frames[i];
        data = general_write(exits, data, frame->local_count + frame->stack_count, slots,
                             frame->first_slot);
    }
    general_write(exits, data, deopt->site.extra.count, slots, result->first_extra);
}

/* Up to the first callback. */
static spk_status general_begin(const spk_exit *exits, spki_exit_level *level, const spk_unit *unit,
                                uint32_t site, const spk_machine *machine, spk_error *error) {
    spk_deopt *deopt = &level->deopt;
    spk_status status = spki_deopt_begin(deopt, unit, site, machine, error);
    if (status != SPK_OK) {
        return status;
    }
    deopt->machine.types = exits->options.types;
    _Static_assert(sizeof(spk_exit_frame) <= sizeof(spk_deopt_frame), "they share their room");
    spki_lay_out_slots(exits, &deopt->site, (spk_exit_frame *)deopt->frames.items, &level->result);
    return SPK_OK;
}

static spk_status general_finish(const spk_exit *exits, spki_exit_level *level,
                                 const spk_exit_target *target) {
    spk_deopt *deopt = &level->deopt;
    spk_status status = spki_deopt_make_values(deopt);
    if (status == SPK_OK) {
        status = general_box(exits, deopt);
    }
    if (status == SPK_OK) {
        status = spki_deopt_retake_locks(deopt);
    }
    if (status == SPK_OK) {
        general_write_slots(exits, level, target->slots);
    }
    return status;
}

SPKI_COLD spk_status spki_exit_generally(spk_exit *exits, const spk_exit_unit *given, uint64_t key,
                                         const spk_machine *machine, spk_exit_target *target,
                                         spk_error *error) {
    if (target) {
        target->result = NULL;
    }
    if (!given || !target) {
        return spki_fail(error, SPK_ERROR_MISUSE, "no %s was given", given ? "target" : "unit");
    }
    if (exits && exits->fault.status != SPK_OK) {
        return spki_fail(error, exits->fault.status, "%s", exits->fault.message);
    }
    spk_unit unit;
    spk_status status = spk_open(&unit, given->blob, given->blob_size);
    if (status != SPK_OK) {
        return spki_fail(error, status, "the blob does not open: %s", spk_status_text(status));
    }
    size_t depth = spk_exit_depth(exits);
    spki_exit_level *level = exits ? general_enter(exits) : NULL;
    if (!level) {
        return spki_fail_memory(error);
    }
    level->deopt.literals = given->literals;
    level->deopt.literal_count = given->literal_count;
    status = general_begin(exits, level, &unit, spki_site_of_key(&unit, key), machine, error);
    bool has_result = status == SPK_OK;
    if (has_result && (!target->slots || level->result.slot_count > target->capacity)) {
        status = spki_fail(error, SPK_ERROR_LIMIT, "the site needs %lu slots",
                           (unsigned long)level->result.slot_count);
    } else if (has_result) {
        status = general_finish(exits, level, target);
        has_result = status == SPK_OK;
    }
    spk_exit_unwind(exits, depth);
    target->result = has_result ? &level->result : NULL;
    return status;
}
