/* The values of a list, and a frame's monitors. */
#include "format/annex.h"
#include "format/dictionary.h"

/* Most lists are no longer than this. Clearing so many costs less than one mispredicted loop. */
enum { CLEARED_AT_ONCE = 8 };

/* ---- Any list, entry by entry ---- */

typedef struct live_reader {
    spki_list_handle handle;
    spki_list_reader own, base;
} live_reader;

SPKI_INLINE bool is_half_decoded(const spki_list_handle *handle) {
    return handle->index_width != 0 || handle->count == 0;
}

static void open_live_reader(live_reader *reader, const spki_layout *layout, const spk_list *list) {
    spki_list_handle handle = spki_handle_of(list);
    reader->handle = handle;
    reader->base.entry.slot = SPKI_END_OF_LIST;
    if (is_half_decoded(&handle)) {
        reader->own = (spki_list_reader){.index_width = handle.index_width,
                                         .body = spki_reader_at(&layout->span, handle.at),
                                         .next_slot = SPKI_SHORT_LIST,
                                         .live = handle.live};
    } else {
        spki_open_list(&reader->own, &layout->span, spki_group_at(layout, handle.at), handle.live);
    }
    spki_next_entry(&reader->own);
    if (reader->own.base) {
        spki_open_list(&reader->base, &layout->span, spki_group_at(layout, reader->own.base),
                       handle.live);
        spki_next_entry(&reader->base);
    }
}

/* The next live slot: of the list itself, or of its base as the list patches it. */
static bool next_live_entry(live_reader *reader, spki_list_entry *entry) {
    for (;;) {
        spki_list_entry own = reader->own.entry;
        spki_list_entry base = reader->base.entry;
        *entry = base.slot < own.slot ? base : own;
        if (entry->slot >= reader->handle.count) {
            return false;
        }
        if (base.slot <= own.slot) {
            spki_next_entry(&reader->base);
        }
        if (base.slot < own.slot) {
            return true;
        }
        spki_next_entry(&reader->own);
        if (!reader->own.base || entry->index-- != 0) {
            return true;
        }
    }
}

size_t spk_read_live_values(const spk_unit *unit, const spk_list *list, spk_live_value *out,
                            size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    spki_list_handle handle = spki_handle_of(list);
    size_t count = 0;
    if (SPKI_LIKELY(handle.index_width != 0)) {
        for (uint32_t live = handle.live; live; live &= live - 1, count++) {
            if (count < capacity) {
                uint32_t index = spki_entry(&layout->span, handle.at, count, handle.index_width);
                out[count] =
                    (spk_live_value){spki_get_entry(layout, index), spki_lowest_bit(live), 0};
            }
        }
        return count;
    }
    live_reader reader;
    spki_list_entry entry;
    open_live_reader(&reader, layout, list);
    for (; next_live_entry(&reader, &entry); count++) {
        if (count < capacity) {
            out[count] = (spk_live_value){spki_get_entry(layout, entry.index), entry.slot, 0};
        }
    }
    return count;
}

spk_value spk_read_value(const spk_unit *unit, const spk_list *list, uint32_t index) {
    const spki_layout *layout = spki_layout_of(unit);
    live_reader reader;
    spki_list_entry entry;
    open_live_reader(&reader, layout, list);
    while (next_live_entry(&reader, &entry) && entry.slot <= index) {
        if (entry.slot == index) {
            return spki_get_entry(layout, entry.index);
        }
    }
    return spk_dead();
}

/* Stores the entries of one group that lie below `count`. */
static void apply_group(const spki_layout *layout, const spki_list_reader *group, spk_value *out,
                        size_t count) {
    spki_list_reader reader = *group;
    uint32_t is_patch = reader.base != 0;
    for (; reader.entry.slot < count; spki_next_entry(&reader)) {
        if (reader.entry.index >= is_patch) {
            out[reader.entry.slot] = spki_get_entry(layout, reader.entry.index - is_patch);
        } else {
            memset(&out[reader.entry.slot], 0, sizeof *out);
        }
    }
}

static SPKI_NOINLINE size_t read_any_values(const spki_layout *layout, const spk_list *list,
                                            spk_value *out, size_t capacity) {
    size_t count = SPKI_MIN(list->count, capacity);
    if (count) {
        live_reader reader;
        memset(out, 0, count * sizeof *out);
        open_live_reader(&reader, layout, list);
        if (reader.own.base) {
            apply_group(layout, &reader.base, out, count);
        }
        apply_group(layout, &reader.own, out, count);
    }
    return list->count;
}

/* ---- The usual list, with room to spare ---- */

/* The slots of a half decoded list that are still set in `live`. */
static SPKI_NOINLINE size_t read_rest_of_values(const spki_layout *layout, const spk_list *list,
                                                spk_value *out, uint32_t live) {
    spki_list_handle handle = spki_handle_of(list);
    for (uint32_t rank = spki_popcount(handle.live ^ live); live; live &= live - 1, rank++) {
        out[spki_lowest_bit(live)] =
            spki_get_entry(layout, spki_entry(&layout->span, handle.at, rank, handle.index_width));
    }
    return handle.count;
}

/* It calls out only to end, so it saves few registers. */
SPKI_INLINE size_t read_live_slots(const spki_layout *layout, const spk_list *list,
                                   spk_value *out) {
    spki_list_handle handle = spki_handle_of(list);
    uint64_t indexes = spki_load(&layout->span, handle.at);
    int bits_left = SPKI_LOAD_BITS;
    for (uint32_t live = handle.live; live; live &= live - 1) {
        uint64_t code_at = spki_code_at(layout, spki_shift_out(&indexes, handle.index_width));
        uint64_t word;
        bits_left -= (int)handle.index_width;
        if (SPKI_UNLIKELY(bits_left < 0) || !spki_try_load(&layout->span, code_at, &word) ||
            SPKI_UNLIKELY(spki_split_code(layout, word).tag == SPKI_WIDE_TAG)) {
            return read_rest_of_values(layout, list, out, live);
        }
        out[spki_lowest_bit(live)] = spki_tagged_value(spki_split_code(layout, word));
    }
    return list->count;
}

size_t spk_read_values(const spk_unit *unit, const spk_list *list, spk_value *out,
                       size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    spki_list_handle handle = spki_handle_of(list);
    if (SPKI_UNLIKELY(handle.index_width == 0 ||
                      handle.count + (size_t)CLEARED_AT_ONCE > capacity)) {
        return read_any_values(layout, list, out, capacity);
    }
    spk_value *cleared = out;
    do {
        /* In halves, which compilers expand to vector stores. */
        memset(cleared, 0, CLEARED_AT_ONCE / 2 * sizeof *out);
        memset(cleared + CLEARED_AT_ONCE / 2, 0, CLEARED_AT_ONCE / 2 * sizeof *out);
        cleared += CLEARED_AT_ONCE;
    } while (cleared < out + handle.count);
    return handle.live ? read_live_slots(layout, list, out) : handle.count;
}

/* ---- Monitors ---- */

static spk_value get_optional_value(const spki_layout *layout, uint32_t index_or_dead) {
    return index_or_dead ? spki_get_entry(layout, index_or_dead - 1) : spk_dead();
}

size_t spk_read_monitors(const spk_unit *unit, const spk_frame *frame, spk_monitor *out,
                         size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    spki_list_handle handle = spki_handle_of(&frame->monitors);
    spki_bit_reader reader = spki_reader_at(&layout->span, handle.at);
    for (size_t i = 0; i < SPKI_MIN(handle.count, capacity); i++) {
        spki_draft_monitor monitor = spki_get_monitor(&reader);
        out[i] = (spk_monitor){.owner = get_optional_value(layout, monitor.owner),
                               .lock = get_optional_value(layout, monitor.lock),
                               .eliminated = monitor.eliminated};
    }
    return handle.count;
}
