/* The first step of a run: reads every place that the site's values reach. Of the host's callbacks
 * only `hold` and `decode` run, so nothing moves while raw pointers are still in the frame. */
#include "deopt/node_rules.h"
#include "deopt/state.h"

#include <string.h>

/* To find a select's arm walks its args, which takes no memory and little time for each. */
enum { FETCH_SELECT_ARGS_FOR_A_VALUE = 64 };

static spk_status fetch_charge(spk_deopt *deopt, size_t values) {
    if (values > deopt->values_left) {
        return spki_fail(deopt->error, SPK_ERROR_LIMIT, "the site needs more than %lu values",
                         (unsigned long)deopt->host.max_values);
    }
    deopt->values_left -= values;
    return SPK_OK;
}

/* Appends dead slots. */
static spk_status fetch_add_slots(spk_deopt *deopt, size_t count) {
    spk_status status = fetch_charge(deopt, count);
    if (status != SPK_OK) {
        return status;
    }
    /* One to spare, so that even an empty list has an address. */
    if (!SPKI_RESERVE(&deopt->allocator, deopt->slots, deopt->slots.count + count + 1)) {
        return spki_fail_memory(deopt->error);
    }
    memset(&deopt->slots.items[deopt->slots.count], 0, count * sizeof(spk_datum));
    deopt->slots.count += count;
    return SPK_OK;
}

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

/* Stores what was read from the machine, unless it is a reference: that goes to the host. */
SPKI_INLINE spk_status fetch_take(spk_deopt *deopt, spk_datum *raw, uint8_t type_class,
                                  spk_datum *slot) {
    if (type_class == SPK_CLASS_REFERENCE) {
        return spki_host_convert(deopt, SPK_CALLBACK_HOLD, deopt->host.hold, raw, slot);
    }
    if (type_class == SPK_CLASS_ENCODED) {
        return spki_host_convert(deopt, SPK_CALLBACK_DECODE, deopt->host.decode, raw, slot);
    }
    spk_status status = raw->form == SPK_DATUM_BYTES ? spki_deopt_keep_bytes(deopt, raw) : SPK_OK;
    if (status == SPK_OK) {
        *slot = *raw;
    }
    return status;
}

static spk_status fetch_value(spk_deopt *deopt, const spk_value *value, spk_datum *slot) {
    static const uint8_t unbuilt_forms[SPK_MARKER + 1] = {[SPK_LITERAL] = SPKI_SLOT_LITERAL,
                                                          [SPK_NODE] = SPKI_SLOT_NODE,
                                                          [SPK_MARKER] = SPKI_SLOT_MARKER};
    bool is_in_pool = value->kind == SPK_LITERAL && value->index < deopt->literal_count;
    if (value->kind == SPK_DEAD || (value->kind > SPK_CONST && !is_in_pool)) {
        uint8_t form = value->kind <= SPK_MARKER ? unbuilt_forms[value->kind] : SPK_DATUM_DEAD;
        *slot = (spk_datum){.form = form, .type = value->type, .bits = value->index};
        return form == SPKI_SLOT_NODE ? fetch_reach_node(deopt, value->index) : SPK_OK;
    }
    spk_type_info type = spki_machine_type(&deopt->machine, value->type);
    spk_value pooled;
    if (is_in_pool) {
        uint64_t bits = deopt->literals[value->index];
        pooled = spk_const(value->type, type.width ? spki_extend(bits, type) : 0);
        value = &pooled;
    }
    uint8_t buffer[SPK_MAX_WIDTH];
    spk_datum raw;
    spk_status status = spki_machine_read(&deopt->machine, value, type, &raw, buffer, deopt->error);
    return status == SPK_OK ? fetch_take(deopt, &raw, type.type_class, slot) : status;
}

static spk_status fetch_list(spk_deopt *deopt, const spk_list *list, size_t first_slot) {
    if (list->count == 0) {
        return SPK_OK;
    }
    if (!SPKI_RESERVE(&deopt->allocator, deopt->recorded_values, list->count)) {
        return spki_fail_memory(deopt->error);
    }
    spk_live_value *live = deopt->recorded_values.items;
    size_t count = spk_read_live_values(deopt->unit, list, live, deopt->recorded_values.capacity);
    spk_status status = SPK_OK;
    for (size_t i = 0; i < count && status == SPK_OK; i++) {
        spk_datum *slot = &deopt->slots.items[first_slot + live[i].index];
        status = fetch_value(deopt, &live[i].value, slot);
    }
    return status;
}

/* ---- Nodes ---- */

/* Replaces the selector, in the select's one slot, by the arm that it picks. */
static spk_status fetch_arm(spk_deopt *deopt, spki_node_work *node, const spk_node *recorded) {
    spk_datum *slot = &deopt->slots.items[node->first_slot];
    spk_value arm;
    spk_status status = spki_choose_arm(deopt->unit, recorded, slot, &arm, deopt->error);
    node->arm_chosen = true;
    return status == SPK_OK ? fetch_value(deopt, &arm, slot) : status;
}

static spk_status fetch_select(spk_deopt *deopt, spki_node_work *node, const spk_node *recorded) {
    spk_datum *slot = &deopt->slots.items[node->first_slot];
    spk_status status = fetch_charge(deopt, recorded->args.count / FETCH_SELECT_ARGS_FOR_A_VALUE);
    if (status == SPK_OK) {
        spk_value selector = spk_read_value(deopt->unit, &recorded->args, 0);
        status = fetch_value(deopt, &selector, slot);
    }
    bool needs_building = slot->form > SPK_DATUM_HANDLE;
    return status == SPK_OK && !needs_building ? fetch_arm(deopt, node, recorded) : status;
}

/* The joined value may be a reference, so it cannot wait for the build. */
static SPKI_COLD spk_status fetch_typed_pieces(spk_deopt *deopt, spki_node_work *node,
                                               const spk_node *recorded) {
    spki_joined joined;
    spk_datum raw;
    spk_status status = fetch_charge(deopt, recorded->args.count);
    if (status == SPK_OK) {
        status = spki_read_typed_pieces(deopt->unit, &deopt->machine, recorded, &joined, &raw,
                                        deopt->error);
    }
    if (status != SPK_OK) {
        return status;
    }
    return fetch_take(deopt, &raw, spki_machine_type(&deopt->machine, raw.type).type_class,
                      &deopt->slots.items[node->first_slot]);
}

static spk_status fetch_node(spk_deopt *deopt, uint32_t index) {
    spki_node_work *node = &deopt->nodes.items[index];
    spk_node recorded;
    spk_read_node(deopt->unit, deopt->site, index, &recorded);
    node->op = (uint8_t)recorded.op;
    node->tag = recorded.tag;
    node->first_slot = deopt->slots.count;
    bool has_one_slot = node->op == SPK_OP_SELECT || node->op == SPK_OP_TYPED_PIECES;
    node->slot_count = has_one_slot ? 1 : recorded.args.count;
    spk_status status = fetch_add_slots(deopt, node->slot_count);
    if (status != SPK_OK) {
        return status;
    }
    switch (node->op) {
    case SPK_OP_SELECT: return fetch_select(deopt, node, &recorded);
    case SPK_OP_TYPED_PIECES: return fetch_typed_pieces(deopt, node, &recorded);
    default: return fetch_list(deopt, &recorded.args, node->first_slot);
    }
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

spk_status spki_deopt_fetch_late_arm(spk_deopt *deopt, uint32_t select) {
    spk_node recorded;
    spk_read_node(deopt->unit, deopt->site, select, &recorded);
    spk_status status = fetch_arm(deopt, &deopt->nodes.items[select], &recorded);
    return status == SPK_OK ? fetch_queued_nodes(deopt) : status;
}

/* ---- The site ---- */

spk_status spki_deopt_begin(spk_deopt *deopt, const spk_unit *unit, uint32_t site,
                            const spk_machine *machine, spk_error *error) {
    const spk_allocator *allocator = &deopt->allocator;
    deopt->unit = unit;
    deopt->site = site;
    deopt->error = error;
    deopt->values_left = deopt->host.max_values ? deopt->host.max_values : SIZE_MAX;
    deopt->current_node = deopt->first_to_fetch = SPK_NO_NODE;
    spk_status status = spki_machine_open(&deopt->machine, machine, unit, site, error);
    if (status != SPK_OK) {
        return status;
    }
    size_t frame_count = spk_read_frames(deopt->unit, deopt->site, deopt->recorded_frames.items,
                                         deopt->recorded_frames.capacity);
    status = fetch_charge(deopt, frame_count);
    if (status != SPK_OK) {
        return status;
    }
    if (frame_count > deopt->recorded_frames.capacity) {
        if (!SPKI_RESERVE(allocator, deopt->recorded_frames, frame_count)) {
            return spki_fail_memory(deopt->error);
        }
        spk_read_frames(deopt->unit, deopt->site, deopt->recorded_frames.items, frame_count);
    }
    deopt->recorded_frames.count = frame_count;

    size_t monitor_count = 0;
    deopt->extra = spk_site_extra(unit, site);
    size_t value_count = deopt->extra.count;
    for (size_t i = 0; i < frame_count; i++) {
        monitor_count += deopt->recorded_frames.items[i].monitors.count;
        value_count += deopt->recorded_frames.items[i].values.count;
    }
    deopt->monitor_count = monitor_count;
    deopt->site_slot_count = monitor_count + value_count;
    status = fetch_add_slots(deopt, deopt->site_slot_count);
    if (status != SPK_OK) {
        return status;
    }
    size_t node_count = spk_node_count(deopt->unit, deopt->site);
    if (!SPKI_RESERVE(allocator, deopt->frames, frame_count) ||
        !SPKI_RESERVE(allocator, deopt->monitors, monitor_count + 1) ||
        !SPKI_RESERVE(allocator, deopt->recorded_monitors, monitor_count) ||
        !SPKI_RESERVE(allocator, deopt->nodes, node_count)) {
        return spki_fail_memory(deopt->error);
    }
    deopt->nodes.count = node_count;
    if (node_count > 0) {
        memset(deopt->nodes.items, 0, node_count * sizeof(spki_node_work));
    }
    return SPK_OK;
}

/* This cannot fail, so the host is told of all the locks or of none. */
static void fetch_list_monitors(spk_deopt *deopt) {
    size_t count = 0;
    for (size_t i = deopt->recorded_frames.count; i-- > 0;) {
        const spk_frame *frame = &deopt->recorded_frames.items[i];
        if (frame->monitors.count > 0) {
            count += spk_read_monitors(deopt->unit, frame, &deopt->recorded_monitors.items[count],
                                       frame->monitors.count);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const spk_monitor *recorded = &deopt->recorded_monitors.items[i];
        deopt->monitors.items[i] = (spk_deopt_monitor){.lock = recorded->lock,
                                                       .eliminated = recorded->eliminated,
                                                       .held = !recorded->eliminated};
    }
    deopt->monitors.count = count;
}

static spk_status fetch_lock_address(spk_deopt *deopt, spk_deopt_monitor *monitor) {
    spk_value slot = monitor->lock;
    if (slot.kind == SPK_ADDRESS) {
        slot.kind = SPK_MEM; /* the host will write there, so it is bounded like a place */
    }
    if (!spki_is_place(slot)) {
        return SPK_OK;
    }
    spk_location location;
    spk_status status = spki_machine_locate(&deopt->machine, &slot, &location, deopt->error);
    if (status == SPK_OK) {
        monitor->lock_address = spki_location_address(&location);
    }
    return status;
}

spk_status spki_deopt_fetch_site(spk_deopt *deopt) {
    if (deopt->monitor_count > 0) {
        fetch_list_monitors(deopt);
    }
    spk_status status = SPK_OK;
    size_t slot = 0;
    for (; slot < deopt->monitors.count && status == SPK_OK; slot++) {
        status = fetch_lock_address(deopt, &deopt->monitors.items[slot]);
        if (status == SPK_OK) {
            const spk_value *owner = &deopt->recorded_monitors.items[slot].owner;
            status = fetch_value(deopt, owner, &deopt->slots.items[slot]);
        }
    }
    for (size_t i = deopt->recorded_frames.count; i-- > 0 && status == SPK_OK;) {
        const spk_list *values = &deopt->recorded_frames.items[i].values;
        status = fetch_list(deopt, values, slot);
        slot += values->count;
    }
    if (status == SPK_OK) {
        status = fetch_list(deopt, &deopt->extra, slot);
    }
    return status == SPK_OK ? fetch_queued_nodes(deopt) : status;
}
