#include "format/lists.h"

enum { WIDEST_HEAD_INDEX = SPK_LEAST_INDEX_WIDTH + SPK_LIST_ESCAPE - 1, MOST_LIST_HEAD_BITS = 256 };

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

static void put_gaps(spk_bit_writer *writer, const spk_draft_list *list, unsigned index_width) {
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

static void put_bitmap(spk_bit_writer *writer, const spk_draft_list *list, unsigned index_width) {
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

static void put_optional_offset(spk_bit_writer *writer, uint32_t offset) {
    spk_put(writer, offset != 0, 1);
    if (offset) {
        spk_put_scaled(writer, offset, SPK_OFFSET_ORDER);
    }
}

static void put_any_list(spk_bit_writer *writer, const spk_draft_list *list, unsigned index_width) {
    bool has_gaps = gaps_are_smaller(list);
    if (list->monitors || list->base || has_gaps || index_width > WIDEST_HEAD_INDEX) {
        spk_put(writer, SPK_LIST_ESCAPE, SPK_LIST_HEAD_BITS);
        put_optional_offset(writer, list->monitors);
        put_optional_offset(writer, list->base);
        spk_put(writer, has_gaps, 1);
        spk_put_scaled(writer, index_width - SPK_LEAST_INDEX_WIDTH, 2);
    } else {
        spk_put(writer, index_width - SPK_LEAST_INDEX_WIDTH, SPK_LIST_HEAD_BITS);
    }
    spk_put_number(writer, list->count - list->local_count);
    if (has_gaps) {
        put_gaps(writer, list, index_width);
    } else {
        put_bitmap(writer, list, index_width);
    }
}

void spk_write_list(spk_stream *stream, const spk_draft_list *list) {
    unsigned index_width = SPK_MAX(spk_width(list->index_bits), SPK_LEAST_INDEX_WIDTH);
    spk_bit_writer writer;
    if (!spk_stream_begin(stream,
                          MOST_LIST_HEAD_BITS + list->count +
                              (uint64_t)list->entry_count * (SPK_NUMBER_BITS + index_width),
                          &writer)) {
        return;
    }
    uint32_t own_count = list->count - list->local_count;
    unsigned bitmap_at = SPK_LIST_HEAD_BITS + spk_number_bits(own_count);
    uint64_t bit_count = bitmap_at + list->count + (uint64_t)list->entry_count * index_width;
    if (bit_count <= SPK_PUT_BITS && list->count <= SPK_SHORT_LIST &&
        index_width <= WIDEST_HEAD_INDEX && (list->monitors | list->base) == 0) {
        /* The same bits in one store, which the load that hashes them need not wait for. */
        uint64_t live = 0;
        uint64_t indexes = 0;
        for (uint32_t i = list->entry_count; i-- > 0;) {
            live |= (uint64_t)1 << list->entries[i].slot;
            indexes = indexes << index_width | list->entries[i].index;
        }
        spk_put(&writer,
                (index_width - SPK_LEAST_INDEX_WIDTH) |
                    spk_number_code(own_count) << SPK_LIST_HEAD_BITS |
                    (live | indexes << list->count) << bitmap_at,
                (unsigned)bit_count);
        spk_stream_end(stream, &writer);
    } else {
        spk_bit_writer out = writer;
        put_any_list(&out, list, index_width);
        spk_stream_end(stream, &out);
    }
}

/* ---- Reading ---- */

static uint32_t get_optional_offset(spk_bit_reader *reader) {
    return spk_get(reader, 1) ? spk_get_scaled(reader, SPK_OFFSET_ORDER) : 0;
}

void spk_open_list(spk_list_reader *reader, const spk_span *span, uint64_t at,
                   uint32_t local_count) {
    spk_bit_reader body = spk_reader_at(span, at);
    uint32_t head = spk_get(&body, SPK_LIST_HEAD_BITS);
    reader->monitors = reader->base = 0;
    reader->has_gaps = false;
    if (head == SPK_LIST_ESCAPE) {
        reader->monitors = get_optional_offset(&body);
        reader->base = get_optional_offset(&body);
        reader->has_gaps = spk_get(&body, 1);
        head = spk_get_scaled(&body, 2);
        if (head > 32 - SPK_LEAST_INDEX_WIDTH) {
            body.overflowed = true;
            head = 0;
        }
    }
    reader->index_width = head + SPK_LEAST_INDEX_WIDTH;
    reader->count = local_count + (uint32_t)spk_get_number64(&body, SPK_MAX_VALUES);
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
    if (offset == 0) {
        *list = spk_public_list((spk_list_handle){local_count, 0, 0, SPK_LEAST_INDEX_WIDTH});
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
