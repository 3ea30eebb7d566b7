/* Calls the host's callbacks, notes which one failed, and keeps what they return. */
#include "deopt/state.h"

#include <inttypes.h>
#include <string.h>

spk_status spki_host_failed(spk_deopt *deopt, unsigned callback, bool exists, size_t index) {
    static const char names[][sizeof "set_field"] = {
        [SPK_CALLBACK_HOLD] = "hold",           [SPK_CALLBACK_DECODE] = "decode",
        [SPK_CALLBACK_LITERAL] = "literal",     [SPK_CALLBACK_MARKER] = "marker",
        [SPK_CALLBACK_REPLAY] = "replay",       [SPK_CALLBACK_ALLOCATE] = "allocate",
        [SPK_CALLBACK_SET_FIELD] = "set_field", [SPK_CALLBACK_LOCK] = "lock",
        [SPK_CALLBACK_SET_KEYED] = "set_keyed", [SPKI_CALLBACK_BOX] = "box",
        [SPKI_CALLBACK_SLOT_OF] = "slot_of",
    };
    deopt->result.failed_callback = callback;
    deopt->result.failed_index = (uint32_t)index;
    spk_status status = exists ? SPK_ERROR_HOST : SPK_ERROR_UNSUPPORTED;
    const char *what = exists ? "failed" : "is needed but null";
    if (deopt->current_node == SPK_NO_NODE) {
        return spki_fail(deopt->error, status, "the host's `%s` %s", names[callback], what);
    }
    return spki_fail(deopt->error, status, "the host's `%s` %s, at node %" PRIu32, names[callback],
                     what, deopt->current_node);
}

static bool host_use_next_chunk(spk_deopt *deopt) {
    spki_wide_chunk **next = deopt->chunk ? &deopt->chunk->next : &deopt->first_chunk;
    if (!*next) {
        *next = spki_allocate_zeroed(&deopt->allocator, 1, sizeof(spki_wide_chunk));
        if (!*next) {
            return false;
        }
    }
    deopt->chunk = *next;
    deopt->chunk_used = 0;
    return true;
}

spk_status spki_deopt_keep_bytes(spk_deopt *deopt, spk_datum *datum) {
    if (datum->form != SPK_DATUM_BYTES) {
        return SPK_OK;
    }
    bool fits = deopt->chunk && datum->width <= sizeof deopt->chunk->bytes - deopt->chunk_used;
    if (!fits && !host_use_next_chunk(deopt)) {
        return spki_fail_memory(deopt->error);
    }
    datum->bytes = memcpy(deopt->chunk->bytes + deopt->chunk_used, datum->bytes, datum->width);
    deopt->chunk_used += datum->width;
    return SPK_OK;
}

/* Makes room for a handle before the callback runs, so that none can be lost after it. */
SPKI_INLINE bool host_has_room(spk_deopt *deopt) {
    return SPKI_RESERVE(&deopt->allocator, deopt->handles, deopt->handles.count + 1);
}

static spk_datum host_blank_answer(const spk_deopt *deopt, uint8_t type) {
    uint16_t width = spki_machine_type(&deopt->machine, type).width;
    return (spk_datum){.form = SPK_DATUM_BITS, .type = type, .width = width};
}

static SPKI_NOINLINE spk_status host_accept_wide(spk_deopt *deopt, spk_datum *answer,
                                                 spk_datum *out) {
    if (answer->form != SPK_DATUM_BYTES || answer->width > SPK_MAX_WIDTH) {
        return spki_fail(deopt->error, SPK_ERROR_MISUSE, "a callback returned a malformed datum");
    }
    spk_status status = spki_deopt_keep_bytes(deopt, answer);
    if (status == SPK_OK) {
        *out = *answer;
    }
    return status;
}

/* `out` changes only on success, so a failed run shows the host nothing half made. */
SPKI_INLINE spk_status host_accept(spk_deopt *deopt, spk_datum *answer, spk_datum *out) {
    if (answer->form == SPK_DATUM_HANDLE) {
        deopt->handles.items[deopt->handles.count++] = answer->handle;
    } else if (SPKI_UNLIKELY(answer->form > SPK_DATUM_BITS)) {
        return host_accept_wide(deopt, answer, out);
    }
    /* Field by field: one wide load would have to wait for the callback's narrow stores. */
    *out = (spk_datum){answer->form, answer->type, answer->width, 0, {answer->bits}};
    return SPK_OK;
}

spk_status spki_host_convert(spk_deopt *deopt, unsigned callback, spki_conversion *convert,
                             const spk_datum *value, spk_datum *out) {
    spk_datum answer = {.form = SPK_DATUM_BITS, .type = value->type, .width = value->width};
    if (!host_has_room(deopt)) {
        return spki_fail_memory(deopt->error);
    }
    if (!convert || !convert(deopt->host.context, value, &answer)) {
        return spki_host_failed(deopt, callback, convert, 0);
    }
    return host_accept(deopt, &answer, out);
}

spk_status spki_host_look_up(spk_deopt *deopt, spk_datum *literal_or_marker) {
    const spk_host *host = &deopt->host;
    uint8_t type = literal_or_marker->type;
    uint32_t index = (uint32_t)literal_or_marker->bits;
    spk_datum answer = host_blank_answer(deopt, type);
    if (!host_has_room(deopt)) {
        return spki_fail_memory(deopt->error);
    }
    if (literal_or_marker->form == SPKI_SLOT_MARKER) {
        if (!host->marker || !host->marker(host->context, index, &answer)) {
            return spki_host_failed(deopt, SPK_CALLBACK_MARKER, host->marker, index);
        }
    } else if (!host->literal || !host->literal(host->context, type, index, &answer)) {
        return spki_host_failed(deopt, SPK_CALLBACK_LITERAL, host->literal, index);
    }
    return host_accept(deopt, &answer, literal_or_marker);
}

spk_status spki_host_replay(spk_deopt *deopt, spki_node_work *node) {
    const spk_host *host = &deopt->host;
    const spk_datum *args = &deopt->slots.items[node->first_slot];
    spk_datum answer = host_blank_answer(deopt, SPK_WORD);
    if (!host_has_room(deopt)) {
        return spki_fail_memory(deopt->error);
    }
    if (!host->replay ||
        !host->replay(host->context, node->op, node->tag, args, node->slot_count, &answer)) {
        return spki_host_failed(deopt, SPK_CALLBACK_REPLAY, host->replay, 0);
    }
    return host_accept(deopt, &answer, &node->value);
}

spk_status spki_host_allocate(spk_deopt *deopt, spki_node_work *node) {
    const spk_host *host = &deopt->host;
    const spk_datum *object_class = &deopt->slots.items[node->first_slot];
    size_t field_count = (node->slot_count - 1) >> (node->op == SPK_OP_KEYED_OBJECT);
    spk_datum answer = host_blank_answer(deopt, SPK_REF);
    if (!host_has_room(deopt)) {
        return spki_fail_memory(deopt->error);
    }
    answer.form = SPK_DATUM_HANDLE;
    if (!host->allocate ||
        !host->allocate(host->context, object_class, node->tag, field_count, &answer.handle)) {
        return spki_host_failed(deopt, SPK_CALLBACK_ALLOCATE, host->allocate, 0);
    }
    return host_accept(deopt, &answer, &node->value);
}

spk_status spki_host_set_field(spk_deopt *deopt, const spki_node_work *node, uint32_t slot) {
    const spk_host *host = &deopt->host;
    const spk_datum *value = &deopt->slots.items[node->first_slot + slot];
    spk_handle object = node->value.handle;
    size_t field = slot - 1; /* the class comes first */
    if (node->op == SPK_OP_OBJECT) {
        if (!host->set_field || !host->set_field(host->context, object, field, value)) {
            return spki_host_failed(deopt, SPK_CALLBACK_SET_FIELD, host->set_field, field);
        }
    } else if (field % 2 == 1) { /* a key waits for its value */
        if (!host->set_keyed ||
            !host->set_keyed(host->context, object, node->tag, value - 1, value)) {
            return spki_host_failed(deopt, SPK_CALLBACK_SET_KEYED, host->set_keyed, field / 2);
        }
    }
    return SPK_OK;
}

spk_status spki_host_lock(spk_deopt *deopt, size_t monitor) {
    const spk_host *host = &deopt->host;
    const spk_deopt_monitor *wanted = &deopt->monitors.items[monitor];
    if (!host->lock || !host->lock(host->context, &wanted->owner, wanted->lock_address)) {
        return spki_host_failed(deopt, SPK_CALLBACK_LOCK, host->lock, monitor);
    }
    return SPK_OK;
}
