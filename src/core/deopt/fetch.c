/* The first step of a run: reads every place that the site's values reach. Of the host's callbacks
 * only `hold` and `decode` run, so nothing moves while raw pointers are still in the frame. */
#include "deopt/node_rules.h"
#include "deopt/state.h"

#include <string.h>

/* To find a select's arm walks its args, which takes no memory and little time for each. */
enum { FETCH_SELECT_ARGS_FOR_A_VALUE = 64 };

/* Appends dead slots, and counts them and `others` against the host's cap. */
static spk_status fetch_add_slots(spk_deopt *deopt, size_t count, size_t others) {
    if (count + others > deopt->values_left) {
        return spki_fail(deopt->error, SPK_ERROR_LIMIT, "the site needs more than %lu values",
                         (unsigned long)deopt->host.max_values);
    }
    deopt->values_left -= count + others;
    /* One to spare, so that even an empty list has an address. */
    if (!SPKI_DEOPT_RESERVE(deopt, slots, deopt->slots.count + count + 1)) {
        return SPK_ERROR_MEMORY;
    }
    deopt->slots.count += count;
    memset(&deopt->slots.items[deopt->slots.count - count], 0, (count + 1) * sizeof(spk_datum));
    return SPK_OK;
}

/* ---- Any value ---- */

/* Queues a node the first time that a value names it. */
static spk_status fetch_reach_node(spk_deopt *deopt, uint32_t index) {
    if (index >= deopt->nodes.count) {
        return spki_fail_no_node(index, deopt->error);
    }
    spki_node_work *node = &deopt->nodes.items[index];
    if (node->stage == SPKI_STAGE_UNREACHED) {
        node->stage = SPKI_STAGE_REACHED;
        node->first_waiter = SPK_NO_NODE;
        node->next = deopt->first_to_fetch;
        deopt->first_to_fetch = index;
    }
    return SPK_OK;
}

SPKI_INLINE void fetch_leave_unbuilt(spk_deopt *deopt, const spk_value *value, uint16_t width,
                                     spk_datum *slot) {
    *slot = (spk_datum){value->kind, value->type, width, 0, {value->index}};
    size_t index = (size_t)(slot - deopt->slots.items);
    if (index < deopt->site_slot_count) {
        *deopt->last_link = (uint32_t)index + 1;
        deopt->last_link = &slot->reserved;
    }
}

/* Stores what was read from the machine, unless it is a reference: that goes to the host. */
static SPKI_COLD spk_status fetch_take(spk_deopt *deopt, const spk_datum *raw, spk_datum *slot) {
    switch (spki_machine_type(&deopt->machine, raw->type).type_class) {
    case SPK_CLASS_REFERENCE: return spki_host_ask(deopt, SPK_CALLBACK_HOLD, raw, slot);
    case SPK_CLASS_ENCODED: return spki_host_ask(deopt, SPK_CALLBACK_DECODE, raw, slot);
    default: return spki_deopt_keep(deopt, raw, slot);
    }
}

static SPKI_COLD spk_status fetch_value(spk_deopt *deopt, spk_value value, spk_datum *slot) {
    spk_type_info type = spki_machine_type(&deopt->machine, value.type);
    if (value.kind == SPK_LITERAL && value.index < deopt->literal_count) {
        value = spk_const(value.type, spki_extend(deopt->literals[value.index], type));
    }
    if (value.kind == SPK_DEAD) {
        *slot = (spk_datum){0};
        return SPK_OK;
    }
    if (value.kind > SPK_CONST) {
        fetch_leave_unbuilt(deopt, &value, type.width, slot);
        return value.kind == SPK_NODE ? fetch_reach_node(deopt, value.index) : SPK_OK;
    }
    uint8_t buffer[SPK_MAX_WIDTH];
    spk_datum raw;
    spk_status status = spki_machine_read(&deopt->machine, value, &raw, buffer, deopt->error);
    return status == SPK_OK ? fetch_take(deopt, &raw, slot) : status;
}

/* ---- The usual value ---- */

/* Where the bytes of a place or a pooled literal are, if they can simply be loaded; else null. */
SPKI_INLINE const void *fetch_find_bytes(const spk_deopt *deopt, const spk_value *value,
                                         uint32_t width) {
    const spk_machine *machine = &deopt->machine;
    spk_register word = {.size = sizeof(uint64_t)};
    if (value->kind == SPK_STACK) {
        uint64_t address = machine->frame_base + (uint64_t)(int64_t)value->offset;
        bool is_here = !machine->read && spki_is_in_process(address, width) &&
                       spki_is_within_bounds(machine, address, width);
        return is_here ? spki_address_to_pointer(address) : NULL;
    }
    if (value->kind == SPK_REG) {
        word = spki_machine_register(machine, value->reg);
    } else if (value->kind == SPK_LITERAL) {
        word.data = (void *)&deopt->literals[value->index];
    }
    return word.data && word.size >= width
               ? (const char *)word.data + spki_native_low_part(word.size, width)
               : NULL;
}

/* Does what fetch_value does, and leaves to it all that is unusual or is an error. */
SPKI_INLINE spk_status fetch_usual_value(spk_deopt *deopt, const spk_value *value,
                                         spk_datum *slot) {
    spk_type_info type = spki_stated_type(&deopt->machine, value->type);
    if (SPKI_UNLIKELY((type.width != 8 && type.width != 4) ||
                      type.type_class > SPK_CLASS_ENCODED)) {
        return fetch_value(deopt, *value, slot);
    }
    if (value->kind == SPK_LITERAL && value->index >= deopt->literal_count) {
        fetch_leave_unbuilt(deopt, value, type.width, slot);
        return SPK_OK;
    }
    uint64_t bits = value->bits;
    if (value->kind != SPK_CONST) {
        const void *bytes = fetch_find_bytes(deopt, value, type.width);
        if (SPKI_UNLIKELY(!bytes)) {
            return fetch_value(deopt, *value, slot);
        }
        bits = type.width == 8 ? spki_native_load(bytes, 8)
                               : spki_extend(spki_native_load(bytes, 4),
                                             (spk_type_info){4, type.type_class, 0});
    }
    spk_datum answer = {.form = SPK_DATUM_BITS, .type = value->type, .width = type.width};
    spk_datum raw = answer;
    raw.bits = bits;
    if (type.type_class < SPK_CLASS_REFERENCE) {
        *slot = raw;
        return SPK_OK;
    }
    const spk_host *host = &deopt->host;
    bool is_encoded = type.type_class == SPK_CLASS_ENCODED;
    bool (*take)(void *, const spk_datum *, spk_datum *) = is_encoded ? host->decode : host->hold;
    if (SPKI_UNLIKELY(!take || deopt->handles.count == deopt->handles.capacity)) {
        return fetch_take(deopt, &raw, slot);
    }
    return take(host->context, &raw, &answer)
               ? spki_host_accept(deopt, &answer, slot)
               : spki_host_failed(deopt, is_encoded ? SPK_CALLBACK_DECODE : SPK_CALLBACK_HOLD, true,
                                  0);
}

/* The values of these frames, from the last to the first, go to slots in a row. */
static spk_status fetch_frames(spk_deopt *deopt, const spk_frame *frames, size_t count,
                               spk_datum *slots) {
    for (; count > 0; slots += frames[--count].values.count) {
        const spk_frame *frame = &frames[count - 1];
        if (!SPKI_DEOPT_RESERVE(deopt, recorded_values, (size_t)frame->values.count + 1)) {
            return SPK_ERROR_MEMORY;
        }
        spk_live_value *live = deopt->recorded_values.items;
        const spk_live_value *end = live + spk_read_live_values(deopt->site.unit, &frame->values,
                                                                live, frame->values.count);
        for (; live != end; live++) {
            spk_status status = SPKI_FOR_SPEED
                                    ? fetch_usual_value(deopt, &live->value, &slots[live->index])
                                    : fetch_value(deopt, live->value, &slots[live->index]);
            if (SPKI_UNLIKELY(status != SPK_OK)) {
                return status;
            }
        }
    }
    return SPK_OK;
}

static SPKI_COLD spk_status fetch_list(spk_deopt *deopt, const spk_list *list, size_t first_slot) {
    spk_frame frame;
    frame.values = *list;
    return fetch_frames(deopt, &frame, 1, &deopt->slots.items[first_slot]);
}

/* ---- Nodes ---- */

/* Replaces the selector, in the select's one slot, by the arm that it picks. */
static SPKI_COLD spk_status fetch_arm(spk_deopt *deopt, spki_node_work *node,
                                      const spk_node *recorded) {
    spk_datum *slot = &deopt->slots.items[node->first_slot];
    spk_value arm;
    spk_status status = spki_choose_arm(deopt->site.unit, recorded, slot, &arm, deopt->error);
    node->arm_chosen = true;
    return status == SPK_OK ? fetch_value(deopt, arm, slot) : status;
}

static SPKI_COLD spk_status fetch_node(spk_deopt *deopt, uint32_t index) {
    const spk_unit *unit = deopt->site.unit;
    spki_node_work *node = &deopt->nodes.items[index];
    spk_node recorded;
    spk_read_node(unit, deopt->site.number, index, &recorded);
    uint32_t arg_count = recorded.args.count;
    bool is_select = recorded.op == SPK_OP_SELECT;
    bool has_one_slot = is_select || recorded.op == SPK_OP_TYPED_PIECES;
    node->op = (uint8_t)recorded.op;
    node->tag = recorded.tag;
    node->first_slot = deopt->slots.count;
    node->slot_count = has_one_slot ? 1 : arg_count;
    spk_status status = fetch_add_slots(deopt, node->slot_count,
                                        is_select      ? arg_count / FETCH_SELECT_ARGS_FOR_A_VALUE
                                        : has_one_slot ? arg_count
                                                       : 0);
    if (status != SPK_OK) {
        return status;
    }
    if (!has_one_slot) {
        return fetch_list(deopt, &recorded.args, node->first_slot);
    }
    spk_datum *slot = &deopt->slots.items[node->first_slot];
    if (is_select) {
        status = fetch_value(deopt, spk_read_value(unit, &recorded.args, 0), slot);
        bool needs_building = slot->form > SPK_DATUM_HANDLE;
        return status == SPK_OK && !needs_building ? fetch_arm(deopt, node, &recorded) : status;
    }
    /* Typed pieces may make a reference, so they cannot wait for the build. */
    spki_joined joined;
    spk_datum raw;
    status = spki_read_typed_pieces(unit, &deopt->machine, &recorded, &joined, &raw, deopt->error);
    return status == SPK_OK ? fetch_take(deopt, &raw, slot) : status;
}

static spk_status fetch_queued_nodes(spk_deopt *deopt) {
    spk_status status = SPK_OK;
    while (deopt->first_to_fetch != SPK_NO_NODE && status == SPK_OK) {
        deopt->current_node = deopt->first_to_fetch;
        deopt->first_to_fetch = deopt->nodes.items[deopt->current_node].next;
        status = fetch_node(deopt, deopt->current_node);
    }
    return status;
}

SPKI_COLD spk_status spki_deopt_fetch_late_arm(spk_deopt *deopt, uint32_t select) {
    spk_node recorded;
    spk_read_node(deopt->site.unit, deopt->site.number, select, &recorded);
    spk_status status = fetch_arm(deopt, &deopt->nodes.items[select], &recorded);
    return status == SPK_OK ? fetch_queued_nodes(deopt) : status;
}

/* ---- The site ---- */

spk_status spki_deopt_begin(spk_deopt *deopt, const spk_unit *unit, uint32_t site,
                            const spk_machine *machine, spk_error *error) {
    deopt->error = error;
    deopt->values_left = deopt->host.max_values ? deopt->host.max_values : SIZE_MAX;
    deopt->current_node = deopt->first_to_fetch = SPK_NO_NODE;
    deopt->first_unbuilt = 0;
    deopt->last_link = &deopt->first_unbuilt;
    spk_status status = spki_machine_open(&deopt->machine, machine, unit, site, error);
    if (status != SPK_OK) {
        return status;
    }
    size_t frame_count;
    while ((frame_count = spk_read_frames(unit, site, deopt->recorded_frames.items,
                                          deopt->recorded_frames.capacity)) >
           deopt->recorded_frames.capacity) {
        if (frame_count > deopt->values_left) {
            return fetch_add_slots(deopt, 0, frame_count); /* which fails */
        }
        if (!SPKI_DEOPT_RESERVE(deopt, recorded_frames, frame_count)) {
            return SPK_ERROR_MEMORY;
        }
    }
    const spk_frame *frames = deopt->recorded_frames.items;
    deopt->site =
        (spki_site_outline){unit, frames, (uint32_t)frame_count, site, spk_site_extra(unit, site)};
    size_t monitor_count = 0;
    size_t value_count = deopt->site.extra.count;
    for (size_t i = 0; i < frame_count; i++) {
        monitor_count += frames[i].monitors.count;
        value_count += frames[i].values.count;
    }
    deopt->monitor_count = monitor_count;
    deopt->site_slot_count = monitor_count + value_count;
    status = fetch_add_slots(deopt, deopt->site_slot_count, frame_count);
    if (status != SPK_OK) {
        return status;
    }
    size_t node_count = deopt->nodes.count = spk_node_count(unit, site);
    if (!SPKI_DEOPT_RESERVE(deopt, frames, frame_count) ||
        !SPKI_DEOPT_RESERVE(deopt, monitors, monitor_count + 1) ||
        !SPKI_DEOPT_RESERVE(deopt, nodes, node_count)) {
        return SPK_ERROR_MEMORY;
    }
    if (node_count > 0) {
        memset(deopt->nodes.items, 0, node_count * sizeof(spki_node_work));
    }
    return SPK_OK;
}

/* The host is told of all the locks or of none, so they are listed before any is read. */
static SPKI_COLD spk_status fetch_monitors(spk_deopt *deopt) {
    if (!SPKI_DEOPT_RESERVE(deopt, recorded_monitors, deopt->monitor_count)) {
        return SPK_ERROR_MEMORY;
    }
    spk_monitor *recorded = deopt->recorded_monitors.items;
    spk_deopt_monitor *monitors = deopt->monitors.items;
    size_t count = 0;
    for (size_t i = deopt->site.frame_count; i-- > 0;) {
        count += spk_read_monitors(deopt->site.unit, &deopt->site.frames[i], recorded + count,
                                   deopt->monitor_count - count);
    }
    for (size_t i = 0; i < count; i++) {
        monitors[i] = (spk_deopt_monitor){.lock = recorded[i].lock,
                                          .eliminated = recorded[i].eliminated,
                                          .held = !recorded[i].eliminated};
    }
    deopt->monitors.count = count;

    spk_status status = SPK_OK;
    for (size_t i = 0; i < count && status == SPK_OK; i++) {
        spk_value *lock = &recorded[i].lock;
        if (lock->kind == SPK_ADDRESS) {
            lock->kind = SPK_MEM; /* the host will write there, so it is bounded like a place */
        }
        spki_location location = {0};
        if (spki_is_place(*lock)) {
            status = spki_machine_locate(&deopt->machine, lock, &location, deopt->error);
        }
        if (status == SPK_OK) {
            monitors[i].lock_address = spki_location_address(&location);
            status = fetch_value(deopt, recorded[i].owner, &deopt->slots.items[i]);
        }
    }
    return status;
}

spk_status spki_deopt_fetch_site(spk_deopt *deopt) {
    const spki_site_outline *site = &deopt->site;
    spk_status status = deopt->monitor_count > 0 ? fetch_monitors(deopt) : SPK_OK;
    if (status == SPK_OK) {
        status = fetch_frames(deopt, site->frames, site->frame_count,
                              &deopt->slots.items[deopt->monitor_count]);
    }
    if (status == SPK_OK && site->extra.count > 0) {
        status = fetch_list(deopt, &site->extra, deopt->site_slot_count - site->extra.count);
    }
    return status == SPK_OK ? fetch_queued_nodes(deopt) : status;
}
