/* Calls the host's callbacks, notes which one failed, and keeps what they return. */
#include "deopt/state.h"

SPKI_COLD spk_status spki_host_failed(spk_deopt *deopt, unsigned callback, bool exists,
                                      size_t index) {
    /* From SPK_CALLBACK_HOLD on. */
    static const char names[][sizeof "set_field"] = {"hold",      "decode",   "literal",   "marker",
                                                     "replay",    "allocate", "set_field", "lock",
                                                     "set_keyed", "box",      "slot_of"};
    deopt->result.failed_callback = callback;
    deopt->result.failed_index = (uint32_t)index;
    return spki_fail(deopt->error, exists ? SPK_ERROR_HOST : SPK_ERROR_UNSUPPORTED,
                     deopt->current_node == SPK_NO_NODE ? "the host's `%s` %s"
                                                        : "the host's `%s` %s, at node %lu",
                     names[callback - SPK_CALLBACK_HOLD], exists ? "failed" : "is needed but null",
                     (unsigned long)deopt->current_node);
}

SPKI_COLD spk_status spki_deopt_keep(spk_deopt *deopt, const spk_datum *datum, spk_datum *out) {
    spk_datum kept = *datum;
    if (kept.form > SPK_DATUM_HANDLE ||
        (kept.form == SPK_DATUM_BYTES && kept.width > SPK_MAX_WIDTH)) {
        return spki_fail(deopt->error, SPK_ERROR_MISUSE, "a callback returned a malformed datum");
    }
    if (kept.form == SPK_DATUM_BYTES) {
        if (!deopt->chunk || kept.width > sizeof deopt->chunk->bytes - deopt->chunk_used) {
            spki_wide_chunk **next = deopt->chunk ? &deopt->chunk->next : &deopt->first_chunk;
            *next = *next ? *next : spki_allocate_zeroed(&deopt->allocator, 1, sizeof **next);
            if (!*next) {
                return spki_fail_memory(deopt->error);
            }
            deopt->chunk = *next;
            deopt->chunk_used = 0;
        }
        kept.bytes = memcpy(deopt->chunk->bytes + deopt->chunk_used, kept.bytes, kept.width);
        deopt->chunk_used += kept.width;
    }
    *out = kept;
    return SPK_OK;
}

SPKI_COLD spk_status spki_host_ask(spk_deopt *deopt, unsigned callback, const spk_datum *value,
                                   spk_datum *out) {
    /* Before the callback runs, so that no handle can be lost after it. */
    if (!SPKI_DEOPT_RESERVE(deopt, handles, deopt->handles.count + 1)) {
        return SPK_ERROR_MEMORY;
    }
    const spk_host *host = &deopt->host;
    void *context = host->context;
    bool is_of_node = callback == SPK_CALLBACK_REPLAY || callback == SPK_CALLBACK_ALLOCATE;
    const spki_node_work *node = is_of_node ? &deopt->nodes.items[deopt->current_node] : NULL;
    spk_datum answer = {.form = SPK_DATUM_BITS, .type = value->type, .width = value->width};
    if (is_of_node) {
        answer.type = callback == SPK_CALLBACK_REPLAY ? SPK_WORD : SPK_REF;
        answer.width = spki_machine_type(&deopt->machine, answer.type).width;
    }
    uint32_t index = 0;
    bool exists;
    bool succeeded;
    if (callback == SPK_CALLBACK_REPLAY) {
        exists = host->replay;
        succeeded =
            exists && host->replay(context, node->op, node->tag, value, node->slot_count, &answer);
    } else if (callback == SPK_CALLBACK_ALLOCATE) {
        size_t field_count = (node->slot_count - 1) >> (node->op == SPK_OP_KEYED_OBJECT);
        answer.form = SPK_DATUM_HANDLE;
        exists = host->allocate;
        succeeded =
            exists && host->allocate(context, value, node->tag, field_count, &answer.handle);
    } else if (callback == SPK_CALLBACK_LITERAL) {
        index = (uint32_t)value->bits;
        exists = host->literal;
        succeeded = exists && host->literal(context, value->type, index, &answer);
    } else if (callback == SPK_CALLBACK_MARKER) {
        index = (uint32_t)value->bits;
        exists = host->marker;
        succeeded = exists && host->marker(context, index, &answer);
    } else {
        bool (*convert)(void *, const spk_datum *, spk_datum *) =
            callback == SPK_CALLBACK_HOLD     ? host->hold
            : callback == SPK_CALLBACK_DECODE ? host->decode
                                              : deopt->box;
        exists = convert;
        succeeded = exists && convert(context, value, &answer);
    }
    return succeeded ? spki_host_accept(deopt, &answer, out)
                     : spki_host_failed(deopt, callback, exists, index);
}

SPKI_COLD spk_status spki_host_set_field(spk_deopt *deopt, const spki_node_work *node,
                                         uint32_t slot) {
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
