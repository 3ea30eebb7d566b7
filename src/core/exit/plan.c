/* Decodes a site into a plan, at the end of the cache. */
#include "exit/state.h"
#include "format/format.h"

void spk_exit_forget(spk_exit *exits, const void *blob) {
    if (!exits) {
        return;
    }
    if (!blob) {
        memset(exits->buckets, 0, (exits->bucket_mask + (size_t)1) * sizeof *exits->buckets);
        exits->plans_end = exits->plans_start;
        exits->newest = 0;
    }
    for (uint32_t at = exits->newest; at != 0; at = spki_plan_at(exits, at)->older) {
        if (spki_plan_at(exits, at)->blob == blob) {
            spki_plan_at(exits, at)->key = UINT64_MAX; /* which nobody asks for */
        }
    }
}

SPKI_INLINE void plan_lay_out(const spk_exit *exits, const spki_site_outline *site,
                              spk_exit_frame *frames, spk_exit_result *result, spki_moves *moves) {
    uint32_t slot = 0;
    uint32_t monitor_count = 0;
    result->frames = frames;
    result->frame_count = site->frame_count;
    result->site = site->number;
    result->flags = spk_site_flags(site->unit, site->number);
    for (size_t i = site->frame_count; i-- > 0;) {
        const spk_frame *frame = &site->frames[i];
        slot += exits->options.frame_header;
        *frames++ = (spk_exit_frame){.method = frame->method,
                                     .position = frame->position,
                                     .flags = frame->flags,
                                     .first_slot = slot,
                                     .local_count = frame->local_count,
                                     .stack_count = frame->values.count - frame->local_count,
                                     .monitor_count = frame->monitors.count};
        if (moves) {
            spki_read_moves(site->unit, &frame->values, slot, moves);
        }
        slot += frame->values.count;
        monitor_count += frame->monitors.count;
    }
    result->first_extra = slot;
    result->first_monitor = slot + site->extra.count;
    result->slot_count = result->first_monitor + 2 * monitor_count;
}

SPKI_COLD void spki_lay_out_slots(const spk_exit *exits, const spki_site_outline *site,
                                  spk_exit_frame *frames, spk_exit_result *result) {
    plan_lay_out(exits, site, frames, result, NULL);
}

static SPKI_COLD SPKI_NOINLINE void plan_monitors(spk_exit *exits, const spki_site_outline *site,
                                                  uint32_t slot, spki_moves *moves) {
    spk_monitor *monitors = exits->recorded_monitors;
    for (size_t i = site->frame_count; i-- > 0;) {
        size_t count = spk_read_monitors(site->unit, &site->frames[i], monitors,
                                         SPKI_COUNT_OF(exits->recorded_monitors));
        moves->refused |= count > SPKI_COUNT_OF(exits->recorded_monitors);
        for (size_t k = 0; k < count && !moves->refused; k++, slot += 2) {
            spk_value lock = monitors[k].lock;
            moves->refused |= monitors[k].eliminated || lock.kind != SPK_STACK;
            spki_add_move(moves, monitors[k].owner, slot);
            /* It is added as a load, to put its place in the window, and then made an address. */
            spki_add_move(moves, lock, slot + 1);
            if (!moves->refused) {
                moves->next[-1] =
                    (spki_move){SPKI_FROM_FRAME_BASE, SPKI_TYPE_OF_SLOT, (uint16_t)(slot + 1), 0,
                                (uint64_t)(int64_t)lock.offset};
            }
        }
    }
}

/* On a big-endian processor, the word that a narrow value is the low part of starts before it. */
static void plan_point_to_words(const spk_exit *exits, spki_plan *plan, spki_moves *moves) {
    for (spki_move *move = plan->moves; move != moves->next; move++) {
        if (move->source == SPK_STACK) {
            int64_t offset = move->offset - 8LL + spki_popcount64(exits->masks[move->type]) / 8;
            moves->refused |= offset < INT32_MIN;
            move->offset = (int32_t)offset;
            moves->lowest[SPK_STACK] = SPKI_MIN(moves->lowest[SPK_STACK], move->offset);
        }
    }
}

/* Notes what the moves need. False if the site must take the general path. */
static bool plan_sum_up(const spk_exit *exits, const spki_moves *moves, spki_plan *plan) {
    const int32_t *highest = moves->highest;
    uint32_t slot_count = plan->result.slot_count;
    uint32_t register_count = ((uint32_t)highest[SPK_REG] + 8) / 8;
    int64_t window_size = (int64_t)highest[SPK_STACK] + 8 - moves->lowest[SPK_STACK];
    plan->literal_count = ((uint32_t)highest[SPK_LITERAL] + 8) / 8;
    plan->window_offset = moves->lowest[SPK_STACK] & (int32_t)spki_all_if(window_size > 0);
    plan->window_size = (uint32_t)SPKI_MAX(window_size, 0);
    plan->register_count = (uint16_t)register_count;
    plan->move_count = (uint16_t)(moves->next - plan->moves);
    bool has_other_kinds =
        (highest[SPK_MEM] & highest[SPK_ADDRESS] & highest[SPK_NODE] & highest[SPK_MARKER]) >= 0;
    /* For the cap this counts more than spk_deopt_run does, which then has the last word. */
    size_t cap = exits->host.max_values;
    return !moves->refused && !has_other_kinds && slot_count <= UINT16_MAX &&
           register_count <= SPKI_MOST_PLANNED_REGISTERS && window_size <= UINT32_MAX &&
           (cap == 0 || plan->result.frame_count + slot_count <= cap);
}

const spki_plan *spki_plan_exit(spk_exit *exits, const spk_exit_unit *given, uint64_t key) {
    spk_unit unit;
    spk_open(&unit, given->blob, given->blob_size); /* a unit that fails to open has no sites */
    uint32_t number = spki_site_of_key(&unit, key);
    size_t frame_count =
        spk_read_frames(&unit, number, exits->recorded_frames, SPKI_MOST_PLANNED_FRAMES);
    if ((frame_count == 0 && number >= spk_site_count(&unit)) ||
        frame_count > SPKI_MOST_PLANNED_FRAMES || exits->fault.status != SPK_OK) {
        return NULL;
    }
    spki_site_outline site = {&unit, exits->recorded_frames, (uint32_t)frame_count, number,
                              spk_site_extra(&unit, number)};
    if (exits->plans_end > exits->last_start) {
        spk_exit_forget(exits, NULL);
    }
    spk_exit_frame *frames = (spk_exit_frame *)((char *)exits + exits->plans_end);
    uint32_t at = exits->plans_end + (uint32_t)(frame_count * sizeof *frames);
    spki_plan *plan = spki_plan_at(exits, at);
    uint32_t *bucket = spki_bucket_of(exits, given->blob, key);
    plan->blob = given->blob;
    plan->version = given->version;
    plan->key = key;
    plan->next_in_bucket = *bucket;
    plan->older = exits->newest;
    *bucket = exits->newest = at;

    spki_moves moves = spki_no_moves;
    moves.next = plan->moves;
    moves.end = plan->moves + SPKI_MOST_MOVES;
    moves.obstacles = exits->obstacles;
    spk_exit_result *result = &plan->result;
    plan_lay_out(exits, &site, frames, result, &moves);
    if (site.extra.count > 0) {
        spki_read_moves(&unit, &site.extra, result->first_extra, &moves);
    }
    if (result->first_monitor != result->slot_count) {
        moves.refused |= !SPKI_FOR_SPEED;
        if (SPKI_FOR_SPEED) {
            plan_monitors(exits, &site, result->first_monitor, &moves);
        }
    }
    if (spki_native_is_big_endian()) {
        plan_point_to_words(exits, plan, &moves);
    }
    result->direct = plan_sum_up(exits, &moves, plan);
    exits->plans_end = (uint32_t)((char *)moves.next - (char *)exits);
    return plan;
}
