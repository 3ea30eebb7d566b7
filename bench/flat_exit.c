#include "flat_exit.h"

#include <stdlib.h>

const flat_site *flat_exit(const flat_tables *flat, const flat_unit *unit, uint32_t number,
                           const uint64_t *registers, const char *frame_base, uint64_t *slots) {
    const char *areas[FLAT_AREA_COUNT] = {
        [FLAT_REGISTERS] = (const char *)registers,
        [FLAT_FRAME] = frame_base,
        [FLAT_LITERALS] = (const char *)unit->literals,
        [FLAT_CONSTANTS] = (const char *)(flat->constants.items + unit->first_constant)};
    const flat_site *site = &flat->sites.items[unit->first_site + number];
    const flat_move *move = &flat->moves.items[site->first_move];
    for (const flat_move *end = move + site->value_count; move != end; move++) {
        uint64_t word;
        memcpy(&word, areas[move->area] + move->offset, sizeof word);
        slots[move->slot] = (word & flat->masks[move->kind]) + flat->tags[move->kind];
    }
    for (const flat_move *end = move + site->lock_count; move != end; move++) {
        slots[move->slot] = (uintptr_t)(frame_base + move->offset);
    }
    return site;
}

/* ---- Making the tables, which is not timed ---- */

void flat_add_unit(flat_tables *flat) {
    BENCH_RESERVE(flat->moves, 1); /* so that an empty array has an address */
    BENCH_RESERVE(flat->constants, 1);
    BENCH_PUSH(flat->units,
               (flat_unit){(uint32_t)flat->sites.count, (uint32_t)flat->constants.count, NULL});
}

static int32_t constant_offset(flat_tables *flat, uint64_t bits) {
    size_t first = flat->units.items[flat->units.count - 1].first_constant;
    size_t at = first;
    while (at < flat->constants.count && flat->constants.items[at] != bits) {
        at++;
    }
    if (at == flat->constants.count) {
        BENCH_PUSH(flat->constants, bits);
    }
    return (int32_t)((at - first) * sizeof bits);
}

static bool add_value(flat_tables *flat, spk_value value, size_t slot) {
    flat_move move = {value.offset, (uint16_t)slot, FLAT_FRAME, value.type};
    switch (value.kind) {
    case SPK_DEAD: return true;
    case SPK_STACK: break;
    case SPK_REG:
        move.area = FLAT_REGISTERS;
        move.offset = value.reg * (int32_t)sizeof(uint64_t);
        break;
    case SPK_LITERAL:
        move.area = FLAT_LITERALS;
        move.offset = (int32_t)(value.index * sizeof(uint64_t));
        break;
    case SPK_CONST:
    case SPK_MARKER:
        move.area = FLAT_CONSTANTS;
        move.offset = constant_offset(flat, value.bits + value.index);
        break;
    default: return false;
    }
    BENCH_PUSH(flat->moves, move);
    return value.kind != SPK_LITERAL || value.index <= INT32_MAX / sizeof(uint64_t);
}

static bool add_list(flat_tables *flat, const spk_unit *unit, const spk_list *list, size_t *slot) {
    spk_value *values = bench_allocate(list->count + (size_t)1, sizeof *values);
    spk_read_values(unit, list, values, list->count);
    bool is_flat = true;
    for (size_t i = 0; i < list->count; i++) {
        is_flat &= add_value(flat, values[i], (*slot)++);
    }
    free(values);
    return is_flat;
}

/* Of all frames: their owners, or else their locks. */
static bool add_monitors(flat_tables *flat, const spk_unit *unit, const spk_frame *frames,
                         size_t frame_count, bool as_locks, size_t *slot) {
    bool is_flat = true;
    for (size_t i = frame_count; i-- > 0;) {
        size_t count = frames[i].monitors.count;
        spk_monitor *monitors = bench_allocate(count + 1, sizeof *monitors);
        spk_read_monitors(unit, &frames[i], monitors, count);
        for (size_t k = 0; k < count; k++, *slot += 2) {
            is_flat &= add_value(flat, as_locks ? monitors[k].lock : monitors[k].owner,
                                 *slot + as_locks) &&
                       monitors[k].lock.kind == SPK_STACK;
        }
        free(monitors);
    }
    return is_flat;
}

bool flat_add_site(flat_tables *flat, const spk_unit *unit, uint32_t number) {
    static spk_frame frames[SPK_MAX_FRAMES];
    size_t frame_count = spk_read_frames(unit, number, frames, SPK_MAX_FRAMES);
    flat_site site = {.first_move = (uint32_t)flat->moves.count,
                      .first_frame = (uint32_t)flat->frames.count};
    bool is_flat = spk_node_count(unit, number) == 0;
    size_t slot = 0;
    for (size_t i = frame_count; is_flat && i-- > 0;) {
        BENCH_PUSH(flat->frames,
                   (flat_frame){frames[i].method, frames[i].position, (uint32_t)slot});
        is_flat = add_list(flat, unit, &frames[i].values, &slot);
    }
    spk_list extra = spk_site_extra(unit, number);
    is_flat = is_flat && add_list(flat, unit, &extra, &slot);
    size_t lock_slot = slot;
    is_flat = is_flat && add_monitors(flat, unit, frames, frame_count, false, &slot);
    size_t first_lock = flat->moves.count;
    is_flat = is_flat && add_monitors(flat, unit, frames, frame_count, true, &lock_slot) &&
              slot <= UINT16_MAX;
    if (is_flat) {
        site.value_count = (uint16_t)(first_lock - site.first_move);
        site.lock_count = (uint16_t)(flat->moves.count - first_lock);
        site.frame_count = (uint16_t)frame_count;
        site.slot_count = (uint16_t)slot;
    } else {
        flat->moves.count = site.first_move;
        flat->frames.count = site.first_frame;
    }
    BENCH_PUSH(flat->sites, site);
    return is_flat;
}

size_t flat_bytes(const flat_tables *flat) {
    return flat->sites.count * sizeof(flat_site) + flat->moves.count * sizeof(flat_move) +
           flat->frames.count * sizeof(flat_frame) + flat->constants.count * sizeof(uint64_t);
}

void flat_release(flat_tables *flat) {
    free(flat->units.items);
    free(flat->sites.items);
    free(flat->moves.items);
    free(flat->frames.items);
    free(flat->constants.items);
}
