/* A site's frames. Each becomes a call and a group. */
#include "record/open_list.h"

SPKI_INLINE uint32_t intern_call(spk_recorder *recorder, spki_draft_call call) {
    spki_index *index = &recorder->call_index;
    uint64_t seed = recorder->seed;
    uint64_t first = call.caller | (uint64_t)call.caller_position << 32;
    uint64_t second = call.caller_group | (uint64_t)call.method << 32;
    uint32_t hash = spki_hash_end(
        spki_hash_word(seed, spki_hash_word(seed, spki_hash_word(seed, 0, first), second),
                       call.local_count | (uint64_t)call.flags << 32));
    for (uint32_t i = spki_first_candidate(index, hash); i > index->forgotten;
         i = spki_next_candidate(index, i)) {
        const spki_draft_call *known = &recorder->draft.calls.items[i - 1];
        if (SPKI_LIKELY((known->caller | (uint64_t)known->caller_position << 32) == first &&
                        (known->caller_group | (uint64_t)known->method << 32) == second &&
                        known->local_count == call.local_count && known->flags == call.flags)) {
            return i - 1;
        }
    }
    if (!SPKI_PUSH(&recorder->allocator, recorder->draft.calls, call) ||
        !spki_index_add(index, &recorder->allocator, hash)) {
        spki_latch_memory(recorder);
    }
    return (uint32_t)recorder->draft.calls.count - 1;
}

static SPKI_NOINLINE uint32_t share_monitors(spk_recorder *recorder) {
    size_t start = spki_start_group(&recorder->draft.groups);
    spki_write_monitors(&recorder->draft.groups, recorder->monitors.items,
                        recorder->monitors.count);
    return spki_share_group(&recorder->groups, start, SPKI_SHAPE_MONITORS);
}

/* Makes the frame the site's innermost, and the one that was its caller. */
SPKI_INLINE void push_frame(spk_recorder *recorder, uint32_t method, uint32_t position,
                            uint32_t flags, uint32_t local_count, uint32_t group) {
    spki_draft_site *site = recorder->site;
    site->call =
        intern_call(recorder, (spki_draft_call){site->call, site->position, site->frame_group,
                                                method, local_count, flags});
    site->position = position;
    site->frame_group = group;
}

void spki_close_frame(spk_recorder *recorder) {
    uint32_t local_count = SPKI_MIN(recorder->local_count, recorder->list_count);
    uint32_t monitors = SPKI_UNLIKELY(recorder->monitors.count) ? share_monitors(recorder) : 0;
    push_frame(recorder, recorder->method, recorder->position, recorder->frame_flags, local_count,
               spki_share_open_list(recorder, local_count, monitors, recorder->method));
}

/* ---- Piece by piece ---- */

void spk_begin_frame(spk_recorder *recorder, uint32_t method, int32_t position, uint32_t flags) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__) || !spki_close_list(recorder)) {
        return;
    }
    if (SPKI_UNLIKELY(recorder->frame_count++ == SPK_MAX_FRAMES)) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "it passes the limit of %u frames", SPK_MAX_FRAMES);
        return;
    }
    recorder->method = method;
    recorder->frame_flags = flags;
    recorder->local_count = UINT32_MAX;
    recorder->position = spki_stored_position(position);
    recorder->monitors.count = 0;
    spki_open_list(recorder, SPKI_IN_LOCALS);
}

void spk_begin_stack(spk_recorder *recorder) {
    if (SPKI_LIKELY(recorder && recorder->list_kind == SPKI_IN_LOCALS)) {
        recorder->list_kind = SPKI_IN_STACK;
        recorder->local_count = recorder->list_count;
    } else {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s was called with no frame's locals open",
                   __func__);
    }
}

static uint32_t intern_optional_value(spk_recorder *recorder, spk_value value) {
    return value.kind == SPK_DEAD ? 0 : spki_intern_live_value(recorder, value) + 1;
}

void spk_add_monitor(spk_recorder *recorder, spk_value owner, spk_value lock, bool eliminated) {
    if (!recorder ||
        (recorder->list_kind != SPKI_IN_LOCALS && recorder->list_kind != SPKI_IN_STACK)) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s was called with no frame open", __func__);
        return;
    }
    if (recorder->monitors.count == SPK_MAX_VALUES) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "a frame passes the limit of %u monitors",
                   SPK_MAX_VALUES);
        return;
    }
    spki_draft_monitor monitor = {.eliminated = eliminated};
    monitor.owner = intern_optional_value(recorder, owner);
    monitor.lock = intern_optional_value(recorder, lock);
    if (!SPKI_PUSH(&recorder->allocator, recorder->monitors, monitor)) {
        spki_latch_memory(recorder);
    }
}

/* ---- In one call ---- */

static SPKI_NOINLINE void add_any_frame(spk_recorder *recorder, uint32_t method, int32_t position,
                                        uint32_t flags, const spk_value *values, size_t count,
                                        size_t local_count) {
    if (local_count > count) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "a frame has more locals than values");
    } else if (spki_expect(recorder, SPKI_IN_SITE, "spk_add_frame")) {
        spk_begin_frame(recorder, method, position, flags);
        spk_add_values(recorder, values, local_count);
        spk_begin_stack(recorder);
        spk_add_values(recorder, count > local_count ? values + local_count : NULL,
                       count - local_count);
        spki_close_list(recorder);
    }
}

/* Returns the group of a frame that is too long for lanes. The open list has room for it. */
static SPKI_NOINLINE uint32_t share_long_frame(spk_recorder *recorder, const spk_value *values,
                                               size_t count, uint32_t local_count,
                                               uint32_t method) {
    spki_clear_list(recorder);
    const spk_value *rest = spki_append_known(recorder, values, values + count);
    if (rest != values + count) {
        spki_append_any(recorder, rest, values + count);
    }
    return spki_share_open_list(recorder, local_count, 0, method);
}

/* From indexes in byte lanes to indexes of `width` bits: it closes the gaps within each two, then
 * within each four, and then between those. */
SPKI_INLINE uint64_t narrow_lanes(uint64_t lanes, unsigned width) {
    unsigned gap = SPKI_LANE_BITS - width;
    uint64_t high = lanes & 0xff00ff00ff00ff00U;
    lanes = (lanes ^ high) | high >> gap;
    high = lanes & 0xffff0000ffff0000U;
    lanes = (lanes ^ high) | high >> 2 * gap;
    return (uint32_t)lanes | lanes >> 32 << 4 * width;
}

enum { MOST_SHORT_FRAME = 16 }; /* a longer one seldom fits a word */

/* A short frame is gathered in two words, and never stored. */
typedef struct short_frame {
    uint64_t live;  /* a bit for each slot, rotated by one for each slot after it */
    uint64_t lanes; /* the live slots' indexes, rotated likewise */
    uint64_t lane_bits;
} short_frame;

SPKI_INLINE void add_lane(short_frame *frame, uint64_t index, uint64_t step) {
    frame->live = spki_rotate_right(frame->live + step, 1);
    frame->lanes = spki_rotate_right(frame->lanes + index, step);
    frame->lane_bits += step;
}

static SPKI_NOINLINE void add_new_lane(spk_recorder *recorder, short_frame *frame,
                                       const spk_value *value) {
    uint32_t index = value->kind != SPK_DEAD ? spki_intern_live_value(recorder, *value) : 0;
    add_lane(frame, index, value->kind != SPK_DEAD ? spki_lane_step(index) : 0);
}

SPKI_INLINE uint32_t share_short_frame(spk_recorder *recorder, const spk_value *values,
                                       uint32_t count, uint32_t local_count, uint32_t method) {
    short_frame frame = {0, 0, 0};
    for (const spk_value *value = values, *end = count ? values + count : values; value != end;
         value++) {
        const spki_known_value *known = spki_slot_of(recorder, *value);
        if (spki_is_known(known, *value)) {
            add_lane(&frame, known->index, known->lane_step);
        } else {
            short_frame copy = frame; /* so that the usual path leaves it in registers */
            add_new_lane(recorder, &copy, value);
            frame = copy;
        }
    }
    if ((frame.lane_bits | (count - local_count)) == 0) {
        return 0;
    }
    uint32_t index_bits = (uint32_t)(frame.lanes | frame.lanes >> 32);
    index_bits |= index_bits >> 16;
    spki_draft_list list = {.live_count = (uint32_t)frame.lane_bits / SPKI_LANE_BITS,
                            .index_bits = (uint8_t)(index_bits | index_bits >> 8),
                            .count = count,
                            .local_count = local_count};
    unsigned bit_count = spki_list_word_bits(&list);
    if (SPKI_UNLIKELY(frame.lane_bits > 64 || bit_count == 0)) {
        return share_long_frame(recorder, values, count, local_count, method);
    }
    uint64_t live =
        spki_rotate_right(frame.live, spki_lowest_bit(SPKI_LANE_BITS) - (uint64_t)count);
    uint64_t indexes = narrow_lanes(spki_rotate_right(frame.lanes, 0 - frame.lane_bits),
                                    spki_list_index_width(&list));
    return spki_share_word(&recorder->groups, spki_list_word(&list, live, indexes), bit_count,
                           local_count, method);
}

void spk_add_frame(spk_recorder *recorder, uint32_t method, int32_t position, uint32_t flags,
                   const spk_value *values, size_t count, size_t local_count) {
    if (!SPKI_FOR_SPEED ||
        SPKI_UNLIKELY(!recorder || recorder->phase != SPKI_IN_SITE ||
                      recorder->list_kind != SPKI_NO_LIST || count > recorder->list_capacity ||
                      local_count > count || recorder->frame_count == SPK_MAX_FRAMES)) {
        add_any_frame(recorder, method, position, flags, values, count, local_count);
        return;
    }
    recorder->frame_count++;
    uint32_t group =
        count <= MOST_SHORT_FRAME
            ? share_short_frame(recorder, values, (uint32_t)count, (uint32_t)local_count, method)
            : share_long_frame(recorder, values, count, (uint32_t)local_count, method);
    push_frame(recorder, method, spki_stored_position(position), flags, (uint32_t)local_count,
               group);
    if (SPKI_UNLIKELY(recorder->draft.groups.status != SPK_OK)) {
        spki_latch_stream_error(recorder);
    }
}
