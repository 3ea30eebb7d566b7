/* The group that holds a list of values: a frame's locals and stack, a node's args, or the extra
 * list. Most values are dead, so it says which slots are live and gives their dictionary indexes.
 *
 * A group's length is its `local_count`, which a frame keeps in its call (other lists have none),
 * plus a count of its own. Offset 0 is the group with nothing live and a count of 0.
 *
 * The usual form is a head of six bits, a bitmap and the indexes. One head escapes to the rest:
 * monitors, a large count or index, gaps in place of the bitmap, and a patch to a base list. */
#ifndef SPKI_FORMAT_LISTS_H
#define SPKI_FORMAT_LISTS_H

#include "format/layout.h"

enum {
    SPKI_OWN_COUNT_BITS = 3, /* the head: the list's own count, then its index width less one */
    SPKI_LIST_ESCAPE = 7,    /* in place of that count */
    SPKI_INDEX_WIDTH_BITS = 3,
    SPKI_LIST_HEAD_BITS = SPKI_OWN_COUNT_BITS + SPKI_INDEX_WIDTH_BITS,
    SPKI_SHORT_LIST = 32 /* slots whose bitmap fits an spk_list */
};

#define SPKI_END_OF_LIST UINT32_MAX

/* In a patch, `index` is 0 to make the slot dead, and otherwise one more than the index. */
typedef struct spki_list_entry {
    uint32_t slot, index;
} spki_list_entry;

/* ---- Writing ---- */

typedef struct spki_draft_list {
    const spki_list_entry *entries; /* by slot */
    uint32_t entry_count;
    uint32_t index_bits; /* the OR of their indexes */
    uint32_t count, local_count;
    uint32_t monitors, base; /* offsets, or 0 */
} spki_draft_list;

SPKI_INLINE unsigned spki_list_index_width(const spki_draft_list *list) {
    return spki_highest_bit(list->index_bits | 1) + 1;
}

/* Whether the usual head can describe the list. If so, spki_usual_head is that head. */
SPKI_INLINE bool spki_fits_usual_head(const spki_draft_list *list) {
    return list->count - list->local_count < SPKI_LIST_ESCAPE &&
           (list->index_bits >> (1U << SPKI_INDEX_WIDTH_BITS) | list->monitors | list->base) == 0;
}

SPKI_INLINE uint64_t spki_usual_head(const spki_draft_list *list) {
    return (list->count - list->local_count) | (spki_list_index_width(list) - 1)
                                                   << SPKI_OWN_COUNT_BITS;
}

/* Most lists fit one word, which is then stored at once. Returns its length in bits, or 0 if the
 * list is not of these. The bits are those that spki_write_list writes. */
SPKI_INLINE unsigned spki_list_as_word(const spki_draft_list *list, uint64_t *word) {
    unsigned width = spki_list_index_width(list);
    uint32_t bit_count = SPKI_LIST_HEAD_BITS + list->count + list->entry_count * width;
    if (SPKI_UNLIKELY(bit_count > SPKI_PUT_BITS || list->count > SPKI_SHORT_LIST ||
                      !spki_fits_usual_head(list))) {
        return 0;
    }
    uint64_t live = 0;
    uint64_t indexes = 0;
    for (size_t i = list->entry_count; i-- > 0;) {
        live |= (uint64_t)1 << list->entries[i].slot;
        indexes = indexes << width | list->entries[i].index;
    }
    *word = spki_usual_head(list) | (live | indexes << list->count) << SPKI_LIST_HEAD_BITS;
    return bit_count;
}

void spki_write_list(spk_stream *stream, const spki_draft_list *list);

/* ---- Reading any list ---- */

/* Walks the entries of one group. */
typedef struct spki_list_reader {
    spki_list_entry entry; /* the current one; its slot is SPKI_END_OF_LIST after the last */
    uint32_t count, monitors, base;
    unsigned index_width;
    bool has_gaps;
    spki_bit_reader body;
    uint32_t next_slot; /* with a bitmap: the slot after those in `live` */
    uint32_t live;      /* the unread bits of the bitmap's current word */
    uint64_t bitmap_at;
    uint32_t gaps_left;
    unsigned gap_order;
} spki_list_reader;

/* Reads the head of the group at bit `at`. Call spki_next_entry for the first entry. */
void spki_open_list(spki_list_reader *reader, const spki_span *span, uint64_t at,
                    uint32_t local_count);

SPKI_INLINE bool spki_next_entry(spki_list_reader *reader) {
    if (reader->has_gaps) {
        if (reader->gaps_left == 0) {
            reader->entry.slot = SPKI_END_OF_LIST;
            return false;
        }
        reader->gaps_left--;
        reader->entry.slot = reader->next_slot + spki_get_scaled(&reader->body, reader->gap_order);
        reader->next_slot = reader->entry.slot + 1;
    } else {
        while (reader->live == 0) {
            if (reader->next_slot >= reader->count) {
                reader->entry.slot = SPKI_END_OF_LIST;
                return false;
            }
            reader->live = spki_field(reader->body.span, reader->bitmap_at + reader->next_slot,
                                      SPKI_MIN(reader->count - reader->next_slot, 32));
            reader->next_slot += 32;
        }
        reader->entry.slot = reader->next_slot - 32 + spki_lowest_bit(reader->live);
        reader->live &= reader->live - 1;
    }
    reader->entry.index = spki_get(&reader->body, reader->index_width);
    return true;
}

/* ---- Lists as the public API hands them out ---- */

/* A short list with a bitmap and no base, or one with no group, is handed out half decoded. For any
 * other, `index_width` is 0, `at` is the group's offset, and `live` is its local count. */
typedef struct spki_list_handle {
    uint32_t count;
    uint32_t at; /* of its indexes */
    uint32_t live;
    uint32_t index_width;
} spki_list_handle;

_Static_assert(sizeof(spki_list_handle) == sizeof(spk_list), "it is the public struct");

SPKI_INLINE spk_list spki_public_list(spki_list_handle handle) {
    return (spk_list){handle.count, {handle.at, handle.live, handle.index_width}};
}

SPKI_INLINE spki_list_handle spki_handle_of(const spk_list *list) {
    return (spki_list_handle){list->count, list->opaque[0], list->opaque[1], list->opaque[2]};
}

/* Returns the offset of the list's monitors, or 0. */
uint32_t spki_get_any_list(const spki_layout *layout, uint32_t offset, uint32_t local_count,
                           spk_list *list);

/* The usual form, with one load. False if the group is not of it. */
SPKI_INLINE bool spki_get_usual_list(const spki_layout *layout, uint32_t offset,
                                     uint32_t local_count, spk_list *list) {
    if (offset == 0) {
        *list = spki_public_list((spki_list_handle){local_count, 0, 0, 1});
        return true;
    }
    uint64_t at = spki_group_at(layout, offset);
    uint64_t word = spki_load(&layout->span, at);
    uint32_t own_count = word % (1U << SPKI_OWN_COUNT_BITS);
    uint32_t count = local_count + own_count;
    if (SPKI_UNLIKELY(own_count == SPKI_LIST_ESCAPE || count > SPKI_SHORT_LIST)) {
        return false;
    }
    *list = spki_public_list(
        (spki_list_handle){count, (uint32_t)at + SPKI_LIST_HEAD_BITS + count,
                           (uint32_t)(word >> SPKI_LIST_HEAD_BITS & spki_mask(count)),
                           (word >> SPKI_OWN_COUNT_BITS) % (1U << SPKI_INDEX_WIDTH_BITS) + 1});
    return true;
}

#endif
