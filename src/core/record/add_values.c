/* The open list of values; and the lists of no frame: a node's args, and the extra list. */
#include "record/open_list.h"

uint32_t spki_intern_live_value(spk_recorder *recorder, spk_value value) {
    if (value.kind == SPK_NODE) {
        recorder->nodes_named = SPKI_MAX(recorder->nodes_named, (uint64_t)value.index + 1);
    } else if (value.kind > SPK_MARKER) {
        /* It could pass for a pair. */
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s", spki_check_value(value));
    }
    return spki_index_of(recorder, value);
}

/* ---- The open list ---- */

SPKI_INLINE uint32_t live_count(const spk_recorder *recorder) {
    return (uint32_t)(recorder->list_end - recorder->list_entries.items);
}

/* False for a count of 0 too. */
SPKI_INLINE bool has_room(const spk_recorder *recorder, size_t count) {
    return SPKI_FOR_SPEED && SPKI_LIKELY(recorder && count - 1 < recorder->list_room &&
                                         recorder->list_count + count <= recorder->list_room);
}

/* True if the open list takes `count` more values. */
static SPKI_NOINLINE bool make_room(spk_recorder *recorder, size_t count, const char *function) {
    if (!spki_expect(recorder, SPKI_IN_SITE, function)) {
        return false;
    }
    uint32_t live = live_count(recorder);
    uint32_t first_slot = recorder->list_kind == SPKI_IN_STACK ? recorder->local_count : 0;
    if (recorder->list_kind == SPKI_NO_LIST) {
        spki_latch(recorder, SPK_ERROR_MISUSE,
                   "%s was called with no frame, node or extra list open", function);
    } else if (count > SPK_MAX_VALUES - (recorder->list_count - first_slot)) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "a list passes the limit of %u values",
                   SPK_MAX_VALUES);
    } else if (SPKI_RESERVE(&recorder->allocator, recorder->list_entries,
                            recorder->list_count + count)) {
        recorder->list_end = recorder->list_entries.items + live;
        recorder->list_room = recorder->list_capacity =
            (uint32_t)SPKI_MIN(recorder->list_entries.capacity, SPK_MAX_VALUES);
    } else {
        spki_latch_memory(recorder);
    }
    return recorder->phase == SPKI_IN_SITE;
}

void spki_append_any(spk_recorder *recorder, const spk_value *value, const spk_value *end) {
    for (; value != end; value = spki_append_known(recorder, value + 1, end)) {
        uint32_t slot = recorder->list_count++;
        if (value->kind != SPK_DEAD) {
            spki_live_slot entry = {slot, spki_intern_live_value(recorder, *value)};
            *recorder->list_end++ = entry;
            recorder->list_index_bits |= entry.index;
        }
    }
}

static SPKI_NOINLINE void add_any_values(spk_recorder *recorder, const spk_value *values,
                                         size_t count, const char *function) {
    if (make_room(recorder, count, function) && count) {
        spki_append_any(recorder, values, values + count);
    }
}

void spk_add_values(spk_recorder *recorder, const spk_value *values, size_t count) {
    if (!has_room(recorder, count)) {
        add_any_values(recorder, values, count, __func__);
        return;
    }
    const spk_value *rest = spki_append_known(recorder, values, values + count);
    if (rest != values + count) {
        spki_append_any(recorder, rest, values + count);
    }
}

void spk_add_value(spk_recorder *recorder, spk_value value) {
    if (!has_room(recorder, 1) || spki_append_known(recorder, &value, &value + 1) == &value) {
        spk_value copy = value; /* so that the usual path leaves it in registers */
        add_any_values(recorder, &copy, 1, __func__);
    }
}

void spk_add_dead(spk_recorder *recorder, size_t count) {
    if (has_room(recorder, count) || make_room(recorder, count, __func__)) {
        recorder->list_count += (uint32_t)count;
    }
}

static SPKI_NOINLINE uint32_t share_word(spk_recorder *recorder, uint64_t word, unsigned bit_count,
                                         uint32_t local_count, uint32_t method) {
    return spki_share_word(&recorder->groups, word, bit_count, local_count, method);
}

uint32_t spki_share_open_list(spk_recorder *recorder, uint32_t local_count, uint32_t monitors,
                              uint32_t method) {
    spki_draft_list list = {.live = recorder->list_entries.items,
                            .live_count = live_count(recorder),
                            .index_bits = recorder->list_index_bits,
                            .count = recorder->list_count,
                            .local_count = local_count,
                            .monitors = monitors};
    if ((list.live_count | monitors | (list.count - local_count)) == 0) {
        return 0;
    }
    unsigned bit_count = SPKI_FOR_SPEED ? spki_list_word_bits(&list) : 0;
    if (SPKI_UNLIKELY(bit_count == 0)) {
        spki_draft_list copy = list; /* so that the usual path leaves it in registers */
        return spki_share_list(&recorder->groups, &copy, method);
    }
    uint64_t live = 0;
    uint64_t indexes = 0;
    for (size_t i = list.live_count; i-- > 0;) {
        live |= (uint64_t)1 << list.live[i].slot;
        indexes = indexes << spki_list_index_width(&list) | list.live[i].index;
    }
    return share_word(recorder, spki_list_word(&list, live, indexes), bit_count, local_count,
                      method);
}

/* A list of no frame. Those with one tag are likely to be alike, as those of one method are. */
static SPKI_NOINLINE uint32_t share_plain_list(spk_recorder *recorder, uint32_t tag) {
    return spki_share_open_list(recorder, 0, 0, tag);
}

static SPKI_NOINLINE void close_args(spk_recorder *recorder) {
    spki_draft_node *node = &recorder->nodes.items[recorder->nodes.count - 1];
    const char *fault = spki_check_node(node->op, node->tag, recorder->list_count);
    if (fault) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "node %lu: %s",
                   (unsigned long)recorder->nodes.count - 1, fault);
        return;
    }
    node->args = share_plain_list(recorder, node->tag);
    recorder->draft.has_new_op |= spki_is_new_op(node->op);
    spki_note_needs(recorder);
}

void spki_latch_stream_error(spk_recorder *recorder) {
    if (recorder->draft.groups.status == SPK_ERROR_LIMIT) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "the blob would pass the limit of %u bytes",
                   SPK_MAX_BLOB_SIZE);
    } else if (recorder->draft.groups.status != SPK_OK) {
        spki_latch_memory(recorder);
    }
}

bool spki_close_open_list(spk_recorder *recorder) {
    spki_open_list_kind kind = recorder->list_kind;
    if (SPKI_LIKELY(kind <= SPKI_IN_STACK)) {
        spki_close_frame(recorder);
    } else if (kind == SPKI_IN_ARGS) {
        close_args(recorder);
    } else {
        recorder->extra = share_plain_list(recorder, 0);
    }
    spki_forget_list(recorder);
    if (SPKI_UNLIKELY(recorder->draft.groups.status != SPK_OK)) {
        spki_latch_stream_error(recorder);
    }
    return recorder->phase == SPKI_IN_SITE;
}

/* ---- Nodes and the extra list ---- */

uint32_t spk_begin_node(spk_recorder *recorder, uint8_t op, uint32_t tag) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__) || !spki_close_list(recorder)) {
        return 0;
    }
    uint32_t number = (uint32_t)recorder->nodes.count;
    if (number == SPK_MAX_NODES) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "it passes the limit of %u nodes", SPK_MAX_NODES);
    } else if (SPKI_PUSH(&recorder->allocator, recorder->nodes, (spki_draft_node){op, tag, 0})) {
        spki_open_list(recorder, SPKI_IN_ARGS);
    } else {
        spki_latch_memory(recorder);
    }
    return number;
}

void spk_begin_extra(spk_recorder *recorder) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__) || !spki_close_list(recorder)) {
        return;
    }
    if (recorder->has_extra) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s was called twice", __func__);
        return;
    }
    recorder->has_extra = true;
    spki_open_list(recorder, SPKI_IN_EXTRA);
}
