#include "format/lists.h"

enum { ESCAPED_WIDTH_ORDER = 3, GROUP_OFFSET_ORDER = 7, MOST_LIST_HEAD_BITS = 256 };

/* ---- Gaps: for a long list with few live slots ---- */

static unsigned gap_order(uint32_t count, uint32_t entry_count) {
    return spki_width(count / (entry_count + (uint64_t)1) / 2);
}

/* A gap takes about its order and three bits, and the escape and the count about 16. */
static bool gaps_are_smaller(const spki_draft_list *list) {
    return list->count > SPKI_SHORT_LIST &&
           (uint64_t)list->entry_count * (gap_order(list->count, list->entry_count) + 3) + 16 <
               list->count;
}

SPKI_INLINE void put_gaps(spki_bit_writer *writer, const spki_draft_list *list,
                          unsigned index_width) {
    unsigned order = gap_order(list->count, list->entry_count);
    uint32_t next_slot = 0;
    spki_put_number(writer, list->entry_count);
    for (uint32_t i = 0; i < list->entry_count; i++) {
        spki_put_scaled(writer, list->entries[i].slot - next_slot, order);
        spki_put(writer, list->entries[i].index, index_width);
        next_slot = list->entries[i].slot + 1;
    }
}

/* ---- Writing ---- */

SPKI_INLINE void put_bitmap(spki_bit_writer *writer, const spki_draft_list *list,
                            unsigned index_width) {
    uint32_t next = 0;
    for (uint32_t first = 0; first < list->count; first += SPKI_PUT_BITS) {
        uint64_t live = 0;
        for (; next < list->entry_count && list->entries[next].slot - first < SPKI_PUT_BITS;
             next++) {
            live |= (uint64_t)1 << (list->entries[next].slot - first);
        }
        spki_put(writer, live, SPKI_MIN(list->count - first, SPKI_PUT_BITS));
    }
    for (uint32_t i = 0; i < list->entry_count; i++) {
        spki_put(writer, list->entries[i].index, index_width);
    }
}

SPKI_INLINE void put_optional_offset(spki_bit_writer *writer, uint32_t offset) {
    spki_put(writer, offset != 0, 1);
    if (offset) {
        spki_put_scaled(writer, offset, GROUP_OFFSET_ORDER);
    }
}

SPKI_INLINE void put_escaped_head(spki_bit_writer *writer, const spki_draft_list *list,
                                  bool has_gaps) {
    spki_put(writer, SPKI_LIST_ESCAPE, SPKI_OWN_COUNT_BITS);
    put_optional_offset(writer, list->monitors);
    put_optional_offset(writer, list->base);
    spki_put(writer, has_gaps, 1);
    spki_put_scaled(writer, spki_list_index_width(list) - 1, ESCAPED_WIDTH_ORDER);
    spki_put_number(writer, list->count - list->local_count);
}

void spki_write_list(spk_stream *stream, const spki_draft_list *list) {
    const spki_draft_list copy = *list; /* which the stores of bytes cannot alias */
    list = &copy;
    unsigned index_width = spki_list_index_width(list);
    uint64_t most_bits = MOST_LIST_HEAD_BITS + list->count +
                         (uint64_t)list->entry_count * (SPKI_NUMBER_BITS + index_width);
    bool has_gaps = gaps_are_smaller(list);
    spki_bit_writer writer;
    if (!spki_stream_begin(stream, most_bits, &writer)) {
        return;
    }
    if (spki_fits_usual_head(list) && !has_gaps) {
        spki_put(&writer, spki_usual_head(list), SPKI_LIST_HEAD_BITS);
    } else {
        put_escaped_head(&writer, list, has_gaps);
    }
    if (has_gaps) {
        put_gaps(&writer, list, index_width);
    } else {
        put_bitmap(&writer, list, index_width);
    }
    spki_stream_end(stream, &writer);
}

/* ---- Reading ---- */

SPKI_INLINE uint32_t get_optional_offset(spki_bit_reader *reader) {
    return spki_get(reader, 1) ? spki_get_scaled(reader, GROUP_OFFSET_ORDER) : 0;
}

void spki_open_list(spki_list_reader *reader, const spki_span *span, uint64_t at,
                    uint32_t local_count) {
    spki_bit_reader body = spki_reader_at(span, at);
    uint32_t own_count = spki_get(&body, SPKI_OWN_COUNT_BITS);
    if (own_count == SPKI_LIST_ESCAPE) {
        reader->monitors = get_optional_offset(&body);
        reader->base = get_optional_offset(&body);
        reader->has_gaps = spki_get(&body, 1);
        uint32_t width = spki_get_scaled(&body, ESCAPED_WIDTH_ORDER);
        body.overflowed |= width >= 32;
        reader->index_width = width % 32 + 1;
        own_count = (uint32_t)spki_get_number64(&body, SPK_MAX_VALUES);
    } else {
        reader->monitors = reader->base = 0;
        reader->has_gaps = false;
        reader->index_width = spki_get(&body, SPKI_INDEX_WIDTH_BITS) + 1;
    }
    reader->count = local_count + own_count;
    reader->next_slot = reader->live = reader->gaps_left = reader->gap_order = 0;
    reader->bitmap_at = body.at;
    if (reader->has_gaps) {
        reader->gaps_left = (uint32_t)spki_get_number64(&body, reader->count);
        reader->gap_order = gap_order(reader->count, reader->gaps_left);
    } else {
        body.at += reader->count;
    }
    reader->body = body;
}

uint32_t spki_get_any_list(const spki_layout *layout, uint32_t offset, uint32_t local_count,
                           spk_list *list) {
    if (spki_get_usual_list(layout, offset, local_count, list)) {
        return 0;
    }
    spki_list_reader reader;
    spki_open_list(&reader, &layout->span, spki_group_at(layout, offset), local_count);
    spki_list_handle handle = {reader.count, offset, local_count, 0};
    if (reader.count <= SPKI_SHORT_LIST && !reader.has_gaps && !reader.base) {
        handle.at = (uint32_t)reader.body.at;
        handle.live = spki_field(&layout->span, reader.bitmap_at, reader.count);
        handle.index_width = reader.index_width;
    }
    *list = spki_public_list(handle);
    return reader.monitors;
}
