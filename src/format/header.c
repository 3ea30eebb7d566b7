/* The header's writer and its reader, field for field, and the arithmetic that both share. */
#include "format/layout.h"

enum {
    VERSION_BITS = 3,
    MAP_MODE_BITS = 2,
    WIDTH_CODE_BITS = 4,
    TAG_WIDTH_BITS = 2,
    PAYLOAD_WIDTH_BITS = 5,
    STREAM_SIZE_EXTRA_BITS = 2 /* groups take up to about four bytes a site */
};

SPK_INLINE uint64_t block_count(uint64_t site_count, uint64_t block_sites) {
    return (site_count + block_sites - 1) / block_sites;
}

SPK_INLINE uint64_t place_sparse_column(const spk_layout *layout, spk_sparse_column *column,
                                        uint64_t at) {
    uint64_t blocks = block_count(layout->site_count, SPK_RANK_BLOCK_SITES);
    column->rank_width = spk_width(column->count) & (uint32_t)spk_all_if(blocks > 1);
    column->ranks_at = (uint32_t)at;
    at += (layout->site_count + blocks * column->rank_width) & spk_all_if(column->count != 0);
    column->offsets_at = (uint32_t)at;
    return at + (uint64_t)column->count * layout->offset_width;
}

SPK_INLINE void derive_widths(spk_layout *layout) {
    uint64_t calls = layout->call_count;
    layout->bucket_width = (uint8_t)spk_index_width(spk_pc_count(layout));
    layout->call_width = (uint8_t)spk_index_width(calls + layout->has_frameless_site);
    layout->caller_width = (uint8_t)spk_index_width(calls);
    layout->flags_index_width = (uint8_t)spk_width(layout->flags_count);
    layout->offset_width = (uint8_t)spk_width(layout->stream_size);
    layout->index_width = (uint8_t)spk_index_width(layout->dictionary_count);
    layout->root_count_width = (uint8_t)spk_width(layout->dictionary_count);
    layout->code_width = (uint8_t)(layout->tag_width + layout->payload_width);
    layout->tag_mask = (uint32_t)spk_mask(layout->tag_width);
    layout->code_mask = spk_mask(layout->code_width);
    layout->site_row_width =
        (uint8_t)(layout->call_width + layout->position_width + layout->flags_index_width +
                  (layout->map_mode == SPK_MAPS_SOME));
    layout->call_row_width =
        (uint8_t)(layout->caller_width + layout->method_width + layout->position_width +
                  layout->offset_width + layout->local_count_width + layout->frame_flags_width);
    layout->has_narrow_rows =
        SPK_MAX(layout->site_row_width, layout->call_row_width) <= SPK_PUT_BITS;
    layout->map_entry_width =
        (uint8_t)(layout->map_offset_width + SPK_MAP_FORM_BITS + layout->root_count_width);
}

/* `at` is the end of the header. Counts have 32 bits and widths 8, so the sum cannot overflow: if
 * the result lies within the blob, so does every section. */
SPK_INLINE uint64_t place_sections(spk_layout *layout, uint64_t at) {
    uint64_t sites = layout->site_count;
    derive_widths(layout);
    layout->sizes_at = (uint32_t)at;
    at += (uint64_t)layout->code_size_width + layout->frame_size_width;
    layout->buckets_at = (uint32_t)at;
    at += (uint64_t)(layout->bucket_count - (layout->bucket_count != 0)) * layout->bucket_width;
    layout->site_rows_at = (uint32_t)at;
    at += sites * layout->site_row_width;
    layout->calls_at = (uint32_t)at;
    at += (uint64_t)layout->call_count * layout->call_row_width;
    layout->flags_at = (uint32_t)at;
    at += (uint64_t)layout->flags_count * layout->flags_width;
    at = place_sparse_column(layout, &layout->frame_groups, at);
    at = place_sparse_column(layout, &layout->annexes, at);
    layout->stream_at = (uint32_t)at;
    at += (uint64_t)layout->stream_size * 8;
    layout->dictionary_at = (uint32_t)at;
    at += (uint64_t)layout->dictionary_count * layout->code_width;
    layout->map_directory_at = (uint32_t)at;
    if (layout->map_mode == SPK_MAPS_ALL || layout->map_mode == SPK_MAPS_SOME) {
        at += sites + block_count(sites, SPK_MAP_BLOCK_SITES) * layout->map_entry_width;
    }
    layout->maps_at = (uint32_t)at;
    return at;
}

/* ---- Writing ---- */

static void put_width(spk_bit_writer *writer, unsigned width) {
    spk_put(writer, spk_width_code(width), WIDTH_CODE_BITS);
}

uint64_t spk_put_header(uint8_t *blob, spk_layout *layout, spk_bit_writer *writer) {
    bool has_tables = layout->map_mode != SPK_MAPS_SLOTS;
    bool has_sizes = layout->code_size_width || layout->frame_size_width;
    bool has_scopes = layout->call_count || layout->stream_size;
    /* The other counts are no larger than the count of sites. */
    unsigned count_width =
        spk_header_width(layout->site_count | layout->bucket_count | layout->dictionary_count |
                         layout->call_count | layout->stream_size >> STREAM_SIZE_EXTRA_BITS);

    spk_put(writer, SPK_FORMAT_VERSION, VERSION_BITS);
    spk_put(writer, layout->map_mode, MAP_MODE_BITS);
    put_width(writer, count_width);
    put_width(writer, layout->pc_width);
    spk_put(writer, has_sizes, 1);
    if (has_sizes) {
        put_width(writer, layout->code_size_width);
        put_width(writer, layout->frame_size_width);
    }
    if (has_tables) {
        spk_put(writer, layout->tag_width - (unsigned)SPK_LEAST_TAG_WIDTH, TAG_WIDTH_BITS);
        spk_put(writer, layout->payload_width, PAYLOAD_WIDTH_BITS);
        put_width(writer, layout->map_offset_width);
        put_width(writer, layout->flags_width);
        spk_put(writer, layout->no_pc_count != 0, 1);
        spk_put(writer, has_scopes, 1);
    }
    if (has_scopes) {
        put_width(writer, layout->position_width);
        put_width(writer, layout->method_width);
        put_width(writer, layout->local_count_width);
        put_width(writer, layout->frame_flags_width);
        spk_put(writer, layout->has_frameless_site, 1);
        spk_put(writer, layout->annexes.count != 0, 1);
    }

    spk_put(writer, layout->site_count, count_width);
    spk_put(writer, layout->bucket_count, count_width);
    if (has_tables) {
        spk_put(writer, layout->dictionary_count, count_width);
        spk_put(writer, layout->flags_count, layout->flags_width ? count_width : 0);
        spk_put(writer, layout->no_pc_count, layout->no_pc_count ? count_width : 0);
    }
    if (has_scopes) {
        spk_put(writer, layout->call_count, count_width);
        spk_put(writer, layout->frame_groups.count, count_width);
        spk_put(writer, layout->annexes.count, layout->annexes.count ? count_width : 0);
        spk_put(writer, layout->stream_size, SPK_MIN(count_width + STREAM_SIZE_EXTRA_BITS, 32));
    }
    return place_sections(layout, (uint64_t)(writer->at - blob) * 8 + writer->fill);
}

/* ---- Reading ---- */

/* All that comes before the counts fits in one load. */
typedef struct header_word {
    uint64_t bits;
    unsigned used;
} header_word;

SPK_INLINE uint8_t take_bits(header_word *word, unsigned width) {
    uint8_t field = (uint8_t)(word->bits & ((1U << width) - 1));
    word->bits >>= width;
    word->used += width;
    return field;
}

SPK_INLINE uint8_t take_width(header_word *word) {
    return spk_coded_width(take_bits(word, WIDTH_CODE_BITS));
}

SPK_INLINE uint32_t get_count_if(spk_bit_reader *reader, unsigned width, bool is_present) {
    return spk_get(reader, width & (unsigned)spk_all_if(is_present));
}

/* A layout of zeros is a unit with no sites. */
static spk_status fail_to_open(spk_layout *layout, spk_status status) {
    *layout = (spk_layout){0};
    return status;
}

spk_status spk_open(spk_unit *unit, const void *blob, size_t size) {
    spk_layout *layout = (spk_layout *)unit;
    if (SPK_UNLIKELY(!blob || size > SPK_MAX_BLOB_SIZE)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    spk_span span = spk_span_of(blob, size);
    header_word word = {spk_load(&span, 0), 0};
    unsigned version = take_bits(&word, VERSION_BITS);
    if (SPK_UNLIKELY(version != SPK_FORMAT_VERSION)) {
        return fail_to_open(layout, version ? SPK_ERROR_UNSUPPORTED : SPK_ERROR_BAD_INPUT);
    }
    layout->span = span;
    layout->size = (uint32_t)size;
    layout->map_mode = take_bits(&word, MAP_MODE_BITS);
    unsigned count_width = take_width(&word);
    layout->pc_width = take_width(&word);
    if (take_bits(&word, 1)) {
        layout->code_size_width = take_width(&word);
        layout->frame_size_width = take_width(&word);
    } else {
        layout->code_size_width = layout->frame_size_width = 0;
    }

    bool has_tables = layout->map_mode != SPK_MAPS_SLOTS;
    bool has_no_pc = false;
    bool has_scopes = false;
    bool has_annexes = false;
    if (has_tables) {
        layout->tag_width = (uint8_t)(take_bits(&word, TAG_WIDTH_BITS) + SPK_LEAST_TAG_WIDTH);
        layout->payload_width = take_bits(&word, PAYLOAD_WIDTH_BITS);
        layout->map_offset_width = take_width(&word);
        layout->flags_width = take_width(&word);
        has_no_pc = take_bits(&word, 1);
        has_scopes = take_bits(&word, 1);
    } else {
        layout->tag_width = layout->payload_width = 0;
        layout->map_offset_width = layout->flags_width = 0;
    }
    if (has_scopes) {
        layout->position_width = take_width(&word);
        layout->method_width = take_width(&word);
        layout->local_count_width = take_width(&word);
        layout->frame_flags_width = take_width(&word);
        layout->has_frameless_site = take_bits(&word, 1);
        has_annexes = take_bits(&word, 1);
    } else {
        layout->position_width = layout->method_width = 0;
        layout->local_count_width = layout->frame_flags_width = layout->has_frameless_site = 0;
    }

    spk_bit_reader counts = spk_reader_at(&span, word.used);
    layout->site_count = spk_get(&counts, count_width);
    layout->bucket_count = spk_get(&counts, count_width);
    layout->dictionary_count = has_tables ? spk_get(&counts, count_width) : 0;
    layout->flags_count = get_count_if(&counts, count_width, layout->flags_width != 0);
    layout->no_pc_count = has_no_pc ? spk_get(&counts, count_width) : 0;
    if (has_scopes) {
        layout->call_count = spk_get(&counts, count_width);
        layout->frame_groups.count = spk_get(&counts, count_width);
        layout->annexes.count = has_annexes ? spk_get(&counts, count_width) : 0;
        layout->stream_size = spk_get(&counts, SPK_MIN(count_width + STREAM_SIZE_EXTRA_BITS, 32));
    } else {
        layout->call_count = layout->stream_size = 0;
        layout->frame_groups.count = layout->annexes.count = 0;
    }
    if (SPK_UNLIKELY(place_sections(layout, counts.at) + spk_pc_bits(layout) > (uint64_t)size * 8 ||
                     layout->site_count > SPK_MAX_SITES ||
                     layout->no_pc_count > layout->site_count)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    layout->pcs_at = (uint32_t)((uint64_t)size * 8 - spk_pc_bits(layout));
    return SPK_OK;
}
