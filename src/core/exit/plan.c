/* Decodes a site into a plan, at the end of the cache. */
#include "base/bits.h"
#include "exit/state.h"

void spk_exit_forget(spk_exit *exits, const void *blob) {
    if (exits && !blob) {
        memset(exits->buckets, 0, (exits->bucket_mask + (size_t)1) * sizeof *exits->buckets);
        exits->plans_end = exits->plans_start;
        exits->newest = 0;
    }
    for (uint32_t at = exits ? exits->newest : 0; at != 0; at = spki_plan_at(exits, at)->older) {
        spki_plan *plan = spki_plan_at(exits, at);
        plan->key = plan->blob == blob ? UINT64_MAX : plan->key; /* which nobody asks for */
    }
}

void spki_lay_out_slots(const spk_exit *exits, const spk_frame *recorded, size_t frame_count,
                        uint32_t extra_count, spk_exit_frame *frames, spk_exit_result *result) {
    uint32_t slot = 0;
    uint32_t monitor_count = 0;
    result->frames = frames;
    result->frame_count = (uint32_t)frame_count;
    for (const spk_frame *frame = recorded + frame_count; frame != recorded;) {
        frame--;
        slot += exits->options.frame_header;
        *frames++ = (spk_exit_frame){.method = frame->method,
                                     .position = frame->position,
                                     .flags = frame->flags,
                                     .first_slot = slot,
                                     .local_count = frame->local_count,
                                     .stack_count = frame->values.count - frame->local_count,
                                     .monitor_count = frame->monitors.count};
        slot += frame->values.count;
        monitor_count += frame->monitors.count;
    }
    result->first_extra = slot;
    result->first_monitor = slot + extra_count;
    result->slot_count = slot + extra_count + 2 * monitor_count;
}

static void plan_list(spk_exit *exits, const spk_unit *unit, const spk_list *list,
                      uint32_t first_slot, spki_moves *moves) {
    spk_live_value *live = exits->recorded_values;
    size_t count = spk_read_live_values(unit, list, live, SPKI_MOST_MOVES);
    moves->failed |= count > SPKI_MOST_MOVES;
    for (size_t i = 0; i < count && !moves->failed; i++) {
        spki_add_move(moves, live[i].value, first_slot + live[i].index);
    }
}

static void plan_monitor(const spk_exit *exits, const spk_monitor *monitor, uint32_t slot,
                         spki_moves *moves) {
    spk_value lock = monitor->lock;
    bool is_on_stack = lock.kind == SPK_STACK && !exits->obstacles[lock.type];
    moves->failed |= monitor->eliminated || !(is_on_stack || lock.kind == SPK_DEAD);
    spki_add_move(moves, monitor->owner, slot);
    /* As a load, so that the lock's place is within the window; then it becomes the address. */
    spki_add_move(moves, is_on_stack ? lock : spk_const(0, 0), slot + 1);
    moves->items[moves->count - 1] =
        (spki_move){is_on_stack ? SPKI_FROM_FRAME_BASE : SPKI_FROM_ZERO, SPKI_TYPE_OF_SLOT,
                    (uint16_t)(slot + 1), 0, (uint64_t)(int64_t)lock.offset};
}

static SPKI_NOINLINE void plan_monitors(spk_exit *exits, const spk_unit *unit,
                                        const spk_exit_result *result, spki_moves *moves) {
    uint32_t slot = result->first_monitor;
    moves->failed |= result->slot_count - slot > SPKI_MOST_MOVES;
    for (size_t i = result->frame_count; i-- > 0 && !moves->failed;) {
        size_t count = spk_read_monitors(unit, &exits->recorded_frames[i], exits->recorded_monitors,
                                         SPKI_COUNT_OF(exits->recorded_monitors));
        for (size_t k = 0; k < count; k++, slot += 2) {
            plan_monitor(exits, &exits->recorded_monitors[k], slot, moves);
        }
    }
}

/* False if the site must take the general path. */
static bool plan_moves(spk_exit *exits, const spk_unit *unit, const spk_list *extra,
                       spki_plan *plan) {
    const spk_exit_result *result = &plan->result;
    size_t frame_count = result->frame_count;
    /* This counts more than spk_deopt_run does, which then has the last word. */
    if (result->slot_count > UINT16_MAX ||
        (exits->host.max_values && frame_count + result->slot_count > exits->host.max_values)) {
        return false;
    }
    spki_moves moves;
    spki_start_moves(&moves, plan->moves);
    for (size_t i = 0; i < frame_count; i++) {
        plan_list(exits, unit, &exits->recorded_frames[frame_count - 1 - i].values,
                  result->frames[i].first_slot, &moves);
    }
    if (extra->count > 0) {
        plan_list(exits, unit, extra, result->first_extra, &moves);
    }
    if (result->first_monitor != result->slot_count) {
        plan_monitors(exits, unit, result, &moves);
    }
    unsigned obstacles = moves.failed;
    for (spki_move *move = moves.items; move != moves.items + moves.count; move++) {
        obstacles |= exits->obstacles[move->type];
        /* On a big-endian processor, the word that a narrow value is the low part of starts early.
         */
        if (spki_native_is_big_endian() && move->source == SPKI_FROM_FRAME) {
            int64_t offset = move->offset - 8LL + spki_popcount64(exits->masks[move->type]) / 8;
            obstacles |= offset < INT32_MIN;
            move->offset = (int32_t)offset;
            moves.lowest = SPKI_MIN(moves.lowest, move->offset);
        }
    }
    int64_t window_size = (int64_t)moves.highest + (int64_t)sizeof(uint64_t) - moves.lowest;
    if (obstacles || window_size > UINT32_MAX) {
        return false;
    }
    plan->literal_end = moves.literal_end;
    plan->window_offset = window_size > 0 ? moves.lowest : 0;
    plan->window_size = window_size > 0 ? (uint32_t)window_size : 0;
    plan->move_count = (uint16_t)moves.count;
    plan->register_count = (uint16_t)moves.register_count;
    memcpy(plan->moves + moves.count, moves.registers, moves.register_count * sizeof(uint16_t));
    return true;
}

const spki_plan *spki_plan_exit(spk_exit *exits, const spk_exit_unit *given, uint64_t key) {
    spk_unit unit;
    spk_open(&unit, given->blob, given->blob_size); /* a unit that fails to open has no sites */
    uint32_t site = spki_site_of_key(&unit, key);
    if (site >= spk_site_count(&unit) || exits->fault.status != SPK_OK) {
        return NULL;
    }
    if (exits->plans_end > exits->last_start) {
        spk_exit_forget(exits, NULL);
    }
    size_t frame_count =
        spk_read_frames(&unit, site, exits->recorded_frames, SPKI_MOST_PLANNED_FRAMES);
    bool fits = frame_count <= SPKI_MOST_PLANNED_FRAMES;
    frame_count = fits ? frame_count : 0;
    spk_exit_frame *frames = (spk_exit_frame *)((char *)exits + exits->plans_end);
    uint32_t at = exits->plans_end + (uint32_t)(frame_count * sizeof *frames);
    spki_plan *plan = spki_plan_at(exits, at);
    spk_list extra = spk_site_extra(&unit, site);
    spki_lay_out_slots(exits, exits->recorded_frames, frame_count, extra.count, frames,
                       &plan->result);
    plan->result.site = site;
    plan->move_count = plan->register_count = 0;
    plan->result.direct = fits && plan_moves(exits, &unit, &extra, plan);

    uint32_t *bucket = spki_bucket_of(exits, given->blob, key);
    plan->blob = given->blob;
    plan->version = given->version;
    plan->key = key;
    plan->next_in_bucket = *bucket;
    plan->older = exits->newest;
    *bucket = exits->newest = at;
    size_t size = sizeof *plan + plan->move_count * sizeof(spki_move) +
                  plan->register_count * sizeof(uint16_t);
    exits->plans_end = at + (uint32_t)((size + sizeof(uint64_t) - 1) & ~(sizeof(uint64_t) - 1));
    return plan;
}
