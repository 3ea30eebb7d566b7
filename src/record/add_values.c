/* Lists of values, and what they belong to: frames with their monitors, nodes, and the extra list.
 */
#include "format/check_groups.h"
#include "record/state.h"

/* ---- The dictionary ---- */

uint32_t spk_add_entry(spk_recorder *recorder, spk_value entry, uint32_t hash) {
    /* Only a new value needs checking, and few are new. */
    const char *fault =
        spk_entry_root_kind(entry) == SPK_ROOT_PLAIN ? spk_check_value(entry) : NULL;
    uint32_t index = (uint32_t)recorder->draft.dictionary.count;
    if (fault) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else if (!SPK_PUSH(&recorder->allocator, recorder->draft.dictionary, entry) ||
               !spk_index_add(&recorder->dictionary_index, &recorder->allocator, hash)) {
        spk_latch_memory(recorder);
    }
    return index;
}

static SPK_NOINLINE void note_rare_kind(spk_recorder *recorder, spk_value value) {
    if (value.kind == SPK_NODE) {
        recorder->nodes_named = SPK_MAX(recorder->nodes_named, (uint64_t)value.index + 1);
    } else if (value.kind > SPK_MARKER) {
        /* It could pass for a pair. */
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s", spk_check_value(value));
    }
}

SPK_INLINE uint32_t intern_live_value(spk_recorder *recorder, spk_value value) {
    if (SPK_UNLIKELY(value.kind >= SPK_NODE)) {
        note_rare_kind(recorder, value);
    }
    return spk_intern(recorder, value);
}

/* ---- The open list ---- */

static void open_list(spk_recorder *recorder, spk_open_list_kind kind) {
    recorder->list_kind = kind;
    recorder->list_count = recorder->list_index_bits = 0;
    recorder->list_limit = SPK_MAX_VALUES;
    recorder->list_entries.count = 0;
}

static SPK_COLD void refuse_values(spk_recorder *recorder, const char *function) {
    if (!spk_expect(recorder, SPK_IN_SITE, function)) {
        return;
    }
    if (recorder->list_kind == SPK_NO_LIST) {
        spk_latch(recorder, SPK_ERROR_MISUSE,
                  "%s was called with no frame, node or extra list open", function);
    } else {
        spk_latch(recorder, SPK_ERROR_LIMIT, "a list passes the limit of %u values",
                  SPK_MAX_VALUES);
    }
}

/* True if the open list takes `count` more values, `live_count` of them live. */
SPK_INLINE bool list_has_room(spk_recorder *recorder, size_t count, size_t live_count,
                              const char *function) {
    if (SPK_UNLIKELY(!recorder || recorder->list_kind == SPK_NO_LIST ||
                     count > recorder->list_limit - recorder->list_count)) {
        refuse_values(recorder, function);
        return false;
    }
    if (live_count && !SPK_RESERVE(&recorder->allocator, recorder->list_entries,
                                   recorder->list_entries.count + live_count)) {
        spk_latch_memory(recorder);
        return false;
    }
    return true;
}

SPK_INLINE void append_live(spk_recorder *recorder, uint32_t slot, spk_value value) {
    uint32_t index = intern_live_value(recorder, value);
    recorder->list_index_bits |= index;
    recorder->list_entries.items[recorder->list_entries.count++] = (spk_list_entry){slot, index};
}

void spk_add_dead(spk_recorder *recorder, size_t count) {
    if (list_has_room(recorder, count, 0, __func__)) {
        recorder->list_count += (uint32_t)count;
    }
}

void spk_add_value(spk_recorder *recorder, spk_value value) {
    if (list_has_room(recorder, 1, 1, __func__)) {
        uint32_t slot = recorder->list_count++;
        if (value.kind != SPK_DEAD) {
            append_live(recorder, slot, value);
        }
    }
}

void spk_add_values(spk_recorder *recorder, const spk_value *values, size_t count) {
    if (!list_has_room(recorder, count, count, __func__)) {
        return;
    }
    uint32_t first_slot = recorder->list_count;
    recorder->list_count += (uint32_t)count;
    /* Which values are dead cannot be predicted, so they are sifted out without a branch. */
    for (uint32_t first = 0; first < count; first += 64) {
        uint64_t live = 0;
        for (size_t i = SPK_MIN(count, (size_t)first + 64); i-- > first;) {
            live = live * 2 + (values[i].kind != SPK_DEAD);
        }
        for (; live; live &= live - 1) {
            uint32_t i = first + spk_lowest_bit(live);
            append_live(recorder, first_slot + i, values[i]);
        }
    }
}

/* Returns the offset of the open list's group. */
SPK_INLINE uint32_t share_open_list(spk_recorder *recorder, uint32_t local_count, uint32_t monitors,
                                    uint32_t method) {
    spk_draft_list list = {.entries = recorder->list_entries.items,
                           .entry_count = (uint32_t)recorder->list_entries.count,
                           .index_bits = recorder->list_index_bits,
                           .count = recorder->list_count,
                           .local_count = local_count,
                           .monitors = monitors};
    if ((list.entry_count | monitors | (list.count - local_count)) == 0) {
        return 0;
    }
    return spk_share_list(&recorder->groups, &list, method);
}

/* ---- Frames ---- */

static uint32_t intern_call(spk_recorder *recorder, const spk_draft_call *call) {
    spk_index *index = &recorder->call_index;
    uint64_t state = spk_hash_word(recorder->seed, call->caller | (uint64_t)call->method << 32);
    state = spk_hash_word(state, call->caller_position | (uint64_t)call->caller_group << 32);
    uint32_t hash = spk_hash_end(state, call->local_count | (uint64_t)call->flags << 32);
    for (uint32_t i = spk_first_candidate(index, hash); i; i = spk_next_candidate(index, i)) {
        if (memcmp(&recorder->draft.calls.items[i - 1], call, sizeof *call) == 0) {
            return i - 1;
        }
    }
    if (!SPK_PUSH(&recorder->allocator, recorder->draft.calls, *call) ||
        !spk_index_add(index, &recorder->allocator, hash)) {
        spk_latch_memory(recorder);
    }
    return (uint32_t)recorder->draft.calls.count - 1;
}

static SPK_NOINLINE uint32_t share_monitors(spk_recorder *recorder) {
    size_t start = spk_stream_start_group(&recorder->draft.groups);
    spk_write_monitors(&recorder->draft.groups, recorder->monitors.items, recorder->monitors.count);
    return spk_share_group(&recorder->groups, start, SPK_SHAPE_MONITORS);
}

/* The frame becomes the site's innermost. */
static void close_frame(spk_recorder *recorder) {
    spk_draft_site *site = recorder->site;
    spk_draft_call *call = &recorder->call;
    if (recorder->list_kind == SPK_IN_LOCALS) {
        call->local_count = recorder->list_count;
    }
    uint32_t monitors = SPK_UNLIKELY(recorder->monitors.count) ? share_monitors(recorder) : 0;
    site->position = recorder->position;
    site->frame_group = share_open_list(recorder, call->local_count, monitors, call->method);
    site->call = intern_call(recorder, call);
}

static void close_args(spk_recorder *recorder) {
    spk_draft_node *node = &recorder->nodes.items[recorder->nodes.count - 1];
    const char *fault = spk_check_node(node->op, recorder->list_count);
    if (fault) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "node %lu: %s",
                  (unsigned long)recorder->nodes.count - 1, fault);
        return;
    }
    node->args = share_open_list(recorder, 0, 0, node->tag);
    spk_note_needs(recorder);
}

void spk_latch_stream_error(spk_recorder *recorder) {
    if (recorder->draft.groups.status == SPK_ERROR_LIMIT) {
        spk_latch(recorder, SPK_ERROR_LIMIT, "the blob would pass the limit of %u bytes",
                  SPK_MAX_BLOB_SIZE);
    } else if (recorder->draft.groups.status != SPK_OK) {
        spk_latch_memory(recorder);
    }
}

bool spk_close_list(spk_recorder *recorder) {
    spk_open_list_kind kind = recorder->list_kind;
    if (kind == SPK_NO_LIST) {
        return true;
    }
    if (SPK_LIKELY(kind <= SPK_IN_STACK)) {
        close_frame(recorder);
    } else if (kind == SPK_IN_ARGS) {
        close_args(recorder);
    } else {
        recorder->extra = share_open_list(recorder, 0, 0, 0);
    }
    recorder->list_kind = SPK_NO_LIST;
    if (SPK_UNLIKELY(recorder->draft.groups.status != SPK_OK)) {
        spk_latch_stream_error(recorder);
    }
    return recorder->phase == SPK_IN_SITE;
}

void spk_begin_frame(spk_recorder *recorder, uint32_t method, int32_t position, uint32_t flags) {
    if (!spk_expect(recorder, SPK_IN_SITE, __func__) || !spk_close_list(recorder)) {
        return;
    }
    if (SPK_UNLIKELY(recorder->frame_count++ == SPK_MAX_FRAMES)) {
        spk_latch(recorder, SPK_ERROR_LIMIT, "it passes the limit of %u frames", SPK_MAX_FRAMES);
        return;
    }
    const spk_draft_site *site = recorder->site;
    recorder->call =
        (spk_draft_call){site->call, site->position, site->frame_group, method, 0, flags};
    recorder->position = spk_stored_position(position);
    recorder->monitors.count = 0;
    open_list(recorder, SPK_IN_LOCALS);
}

void spk_begin_stack(spk_recorder *recorder) {
    if (SPK_LIKELY(recorder && recorder->list_kind == SPK_IN_LOCALS)) {
        recorder->list_kind = SPK_IN_STACK;
        recorder->call.local_count = recorder->list_count;
        recorder->list_limit = recorder->list_count + SPK_MAX_VALUES;
    } else {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s was called with no frame's locals open",
                  __func__);
    }
}

static uint32_t intern_optional_value(spk_recorder *recorder, spk_value value) {
    return value.kind == SPK_DEAD ? 0 : intern_live_value(recorder, value) + 1;
}

void spk_add_monitor(spk_recorder *recorder, spk_value owner, spk_value lock, bool eliminated) {
    if (!recorder ||
        (recorder->list_kind != SPK_IN_LOCALS && recorder->list_kind != SPK_IN_STACK)) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s was called with no frame open", __func__);
        return;
    }
    if (recorder->monitors.count == SPK_MAX_VALUES) {
        spk_latch(recorder, SPK_ERROR_LIMIT, "a frame passes the limit of %u monitors",
                  SPK_MAX_VALUES);
        return;
    }
    spk_draft_monitor monitor = {.eliminated = eliminated};
    monitor.owner = intern_optional_value(recorder, owner);
    monitor.lock = intern_optional_value(recorder, lock);
    if (!SPK_PUSH(&recorder->allocator, recorder->monitors, monitor)) {
        spk_latch_memory(recorder);
    }
}

/* ---- Nodes and the extra list ---- */

uint32_t spk_begin_node(spk_recorder *recorder, uint8_t op, uint32_t tag) {
    if (!spk_expect(recorder, SPK_IN_SITE, __func__) || !spk_close_list(recorder)) {
        return 0;
    }
    uint32_t number = (uint32_t)recorder->nodes.count;
    if (number == SPK_MAX_NODES) {
        spk_latch(recorder, SPK_ERROR_LIMIT, "it passes the limit of %u nodes", SPK_MAX_NODES);
    } else if (SPK_PUSH(&recorder->allocator, recorder->nodes, (spk_draft_node){op, tag, 0})) {
        open_list(recorder, SPK_IN_ARGS);
    } else {
        spk_latch_memory(recorder);
    }
    return number;
}

void spk_begin_extra(spk_recorder *recorder) {
    if (!spk_expect(recorder, SPK_IN_SITE, __func__) || !spk_close_list(recorder)) {
        return;
    }
    if (recorder->has_extra) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s was called twice", __func__);
        return;
    }
    recorder->has_extra = true;
    open_list(recorder, SPK_IN_EXTRA);
}
