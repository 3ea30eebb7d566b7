#include "format/lists.h"

enum { ESCAPED_WIDTH_ORDER = 3, GROUP_OFFSET_ORDER = 7, MOST_LIST_HEAD_BITS = 256 };

/* ---- Gaps: for a long list with few live slots ---- */

static unsigned gap_order(uint32_t count, uint32_t entry_count) {
    return spk_width(count / (entry_count + (uint64_t)1) / 2);
}

/* A gap takes about its order and three bits, and the escape and the count about 16. */
static bool gaps_are_smaller(const spk_draft_list *list) {
    return list->count > SPK_SHORT_LIST &&
           (uint64_t)list->entry_count * (gap_order(list->count, list->entry_count) + 3) + 16 <
               list->count;
}

SPK_INLINE void put_gaps(spk_bit_writer *writer, const spk_draft_list *list, unsigned index_width) {
    unsigned order = gap_order(list->count, list->entry_count);
    uint32_t next_slot = 0;
    spk_put_number(writer, list->entry_count);
    for (uint32_t i = 0; i < list->entry_count; i++) {
        spk_put_scaled(writer, list->entries[i].slot - next_slot, order);
        spk_put(writer, list->entries[i].index, index_width);
        next_slot = list->entries[i].slot + 1;
    }
}

/* ---- Writing ---- */

SPK_INLINE void put_bitmap(spk_bit_writer *writer, const spk_draft_list *list,
                           unsigned index_width) {
    uint32_t next = 0;
    for (uint32_t first = 0; first < list->count; first += SPK_PUT_BITS) {
        uint64_t live = 0;
        for (; next < list->entry_count && list->entries[next].slot - first < SPK_PUT_BITS;
             next++) {
            live |= (uint64_t)1 << (list->entries[next].slot - first);
        }
        spk_put(writer, live, SPK_MIN(list->count - first, SPK_PUT_BITS));
    }
    for (uint32_t i = 0; i < list->entry_count; i++) {
        spk_put(writer, list->entries[i].index, index_width);
    }
}

SPK_INLINE void put_optional_offset(spk_bit_writer *writer, uint32_t offset) {
    spk_put(writer, offset != 0, 1);
    if (offset) {
        spk_put_scaled(writer, offset, GROUP_OFFSET_ORDER);
    }
}

SPK_INLINE void put_escaped_head(spk_bit_writer *writer, const spk_draft_list *list,
                                 bool has_gaps) {
    spk_put(writer, SPK_LIST_ESCAPE, SPK_OWN_COUNT_BITS);
    put_optional_offset(writer, list->monitors);
    put_optional_offset(writer, list->base);
    spk_put(writer, has_gaps, 1);
    spk_put_scaled(writer, spk_list_index_width(list) - 1, ESCAPED_WIDTH_ORDER);
    spk_put_number(writer, list->count - list->local_count);
}

void spk_write_list(spk_stream *stream, const spk_draft_list *list) {
    const spk_draft_list copy = *list; /* which the stores of bytes cannot alias */
    list = &copy;
    unsigned index_width = spk_list_index_width(list);
    uint64_t most_bits = MOST_LIST_HEAD_BITS + list->count +
                         (uint64_t)list->entry_count * (SPK_NUMBER_BITS + index_width);
    bool has_gaps = gaps_are_smaller(list);
    spk_bit_writer writer;
    if (!spk_stream_begin(stream, most_bits, &writer)) {
        return;
    }
    if (spk_fits_usual_head(list) && !has_gaps) {
        spk_put(&writer, spk_usual_head(list), SPK_LIST_HEAD_BITS);
    } else {
        put_escaped_head(&writer, list, has_gaps);
    }
    if (has_gaps) {
        put_gaps(&writer, list, index_width);
    } else {
        put_bitmap(&writer, list, index_width);
    }
    spk_stream_end(stream, &writer);
}

/* ---- Reading ---- */

SPK_INLINE uint32_t get_optional_offset(spk_bit_reader *reader) {
    return spk_get(reader, 1) ? spk_get_scaled(reader, GROUP_OFFSET_ORDER) : 0;
}

void spk_open_list(spk_list_reader *reader, const spk_span *span, uint64_t at,
                   uint32_t local_count) {
    spk_bit_reader body = spk_reader_at(span, at);
    uint32_t own_count = spk_get(&body, SPK_OWN_COUNT_BITS);
    if (own_count == SPK_LIST_ESCAPE) {
        reader->monitors = get_optional_offset(&body);
        reader->base = get_optional_offset(&body);
        reader->has_gaps = spk_get(&body, 1);
        uint32_t width = spk_get_scaled(&body, ESCAPED_WIDTH_ORDER);
        body.overflowed |= width >= 32;
        reader->index_width = width % 32 + 1;
        own_count = (uint32_t)spk_get_number64(&body, SPK_MAX_VALUES);
    } else {
        reader->monitors = reader->base = 0;
        reader->has_gaps = false;
        reader->index_width = spk_get(&body, SPK_INDEX_WIDTH_BITS) + 1;
    }
    reader->count = local_count + own_count;
    reader->next_slot = reader->live = reader->gaps_left = reader->gap_order = 0;
    reader->bitmap_at = body.at;
    if (reader->has_gaps) {
        reader->gaps_left = (uint32_t)spk_get_number64(&body, reader->count);
        reader->gap_order = gap_order(reader->count, reader->gaps_left);
    } else {
        body.at += reader->count;
    }
    reader->body = body;
}

uint32_t spk_get_any_list(const spk_layout *layout, uint32_t offset, uint32_t local_count,
                          spk_list *list) {
    if (spk_get_usual_list(layout, offset, local_count, list)) {
        return 0;
    }
    spk_list_reader reader;
    spk_open_list(&reader, &layout->span, spk_group_at(layout, offset), local_count);
    spk_list_handle handle = {reader.count, offset, local_count, 0};
    if (reader.count <= SPK_SHORT_LIST && !reader.has_gaps && !reader.base) {
        handle.at = (uint32_t)reader.body.at;
        handle.live = spk_field(&layout->span, reader.bitmap_at, reader.count);
        handle.index_width = reader.index_width;
    }
    *list = spk_public_list(handle);
    return reader.monitors;
}
