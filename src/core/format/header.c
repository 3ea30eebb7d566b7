/* The header: its fields, which one function both writes and reads, and the places of the sections,
 * which follow from them. */
#include "format/dictionary.h"
#include "format/sections.h"

enum {
    VERSION_BITS = 3,
    MAP_MODE_BITS = 2,
    WIDTH_CODE_BITS = 4,
    TAG_WIDTH_BITS = 2,
    PAYLOAD_WIDTH_BITS = 5,
    /* In a header with tables. The 2 are the bits for sizes and for sites without a pc. */
    HAS_SCOPES_AT = VERSION_BITS + MAP_MODE_BITS + 4 * WIDTH_CODE_BITS + TAG_WIDTH_BITS +
                    PAYLOAD_WIDTH_BITS + 2,
    STREAM_SIZE_EXTRA_BITS = 2 /* groups take up to about four bytes a site */
};

const uint8_t spki_coded_widths[SPKI_WIDTH_CODE_COUNT] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                          8, 9, 10, 11, 12, 16, 20, 32};

unsigned spki_header_width(uint64_t number) {
    return spki_coded_widths[spki_width_code(spki_width(number))];
}

/* ---- The fields ---- */

/* The usual header has tables and scopes, and four of its counts fit one load. Its fields are then
 * at known places, so it has a reader of its own. */
typedef enum header_job { WRITE_HEADER, READ_USUAL_HEADER, READ_ANY_HEADER } header_job;

typedef struct header_coder {
    header_job job;
    spki_bit_writer *writer;
    const spki_span *span;
    uint64_t at;   /* of the next field */
    uint64_t word; /* the bits from there on, or those that are not yet written */
    unsigned used; /* how many are not yet written */
} header_coder;

/* What the header says that the layout does not keep. */
typedef struct header_choices {
    uint32_t count_width, has_sizes, has_no_pc, has_scopes, has_annexes;
} header_choices;

/* A field of the first word, which holds all that comes before the counts. An absent field has no
 * bits, and so reads as zero. */
SPKI_INLINE void code_bits(header_coder *coder, uint32_t *field, unsigned width) {
    if (coder->job == WRITE_HEADER) {
        coder->word |= (uint64_t)(*field & ((1U << width) - 1)) << coder->used;
        coder->used += width;
    } else {
        *field = (uint32_t)coder->word & ((1U << width) - 1);
        coder->word >>= width;
    }
    coder->at += width;
}

SPKI_INLINE void code_width(header_coder *coder, uint32_t *width, uint32_t is_present) {
    uint32_t code = coder->job == WRITE_HEADER ? spki_width_code(*width) : 0;
    code_bits(coder, &code, is_present * WIDTH_CODE_BITS);
    *width = spki_coded_widths[code];
}

/* Comes before each run of up to four counts. */
SPKI_INLINE void next_word(header_coder *coder) {
    if (coder->job == READ_USUAL_HEADER) {
        coder->word = spki_load(coder->span, coder->at);
    }
}

SPKI_INLINE void code_rare_count(header_coder *coder, uint32_t *count, unsigned width) {
    if (coder->job == WRITE_HEADER) {
        spki_put_wide(coder->writer, *count, width);
    } else {
        spki_bit_reader reader = spki_reader_at(coder->span, coder->at);
        *count = spki_get(&reader, width);
    }
    coder->at += width;
}

SPKI_INLINE void code_count(header_coder *coder, uint32_t *count, unsigned width) {
    if (coder->job == READ_USUAL_HEADER) {
        *count = spki_shift_out(&coder->word, width);
        coder->at += width;
    } else {
        code_rare_count(coder, count, width);
    }
}

/* All that follows the version, up to the code size. */
SPKI_INLINE void code_header(header_coder *coder, spki_layout *layout, header_choices chosen) {
    bool is_usual = coder->job == READ_USUAL_HEADER;
    code_bits(coder, &layout->map_mode, MAP_MODE_BITS);
    code_width(coder, &chosen.count_width, true);
    code_width(coder, &layout->pc_width, true);
    code_bits(coder, &chosen.has_sizes, 1);

    uint32_t has_tables = is_usual || layout->map_mode != SPKI_MAPS_SLOTS;
    uint32_t tag_code = coder->job == WRITE_HEADER ? layout->tag_width - SPKI_LEAST_TAG_WIDTH : 0;
    code_bits(coder, &tag_code, has_tables * TAG_WIDTH_BITS);
    layout->tag_width = tag_code + SPKI_LEAST_TAG_WIDTH;
    code_bits(coder, &layout->payload_width, has_tables * PAYLOAD_WIDTH_BITS);
    code_width(coder, &layout->map_offset_width, has_tables);
    code_width(coder, &layout->flags_width, has_tables);
    code_bits(coder, &chosen.has_no_pc, has_tables);
    code_bits(coder, &chosen.has_scopes, has_tables);

    uint32_t has_scopes = is_usual || chosen.has_scopes;
    code_width(coder, &layout->position_width, has_scopes);
    code_width(coder, &layout->method_width, has_scopes);
    code_width(coder, &layout->local_count_width, has_scopes);
    code_width(coder, &layout->frame_flags_width, has_scopes);
    code_bits(coder, &layout->has_frameless_site, has_scopes);
    code_bits(coder, &chosen.has_annexes, has_scopes);
    code_width(coder, &layout->code_size_width, chosen.has_sizes);
    code_width(coder, &layout->frame_size_width, chosen.has_sizes);
    if (coder->job == WRITE_HEADER) {
        spki_put_wide(coder->writer, coder->word, coder->used);
    }

    unsigned width = chosen.count_width;
    unsigned stream_size_width = width + STREAM_SIZE_EXTRA_BITS;
    next_word(coder);
    code_count(coder, &layout->site_count, width);
    code_count(coder, &layout->bucket_count, width);
    code_count(coder, &layout->dictionary_count, has_tables * width);
    code_count(coder, &layout->flags_count,
               width & (unsigned)spki_all_if(layout->flags_width != 0));
    next_word(coder);
    code_count(coder, &layout->call_count, has_scopes * width);
    code_count(coder, &layout->frame_groups.count, has_scopes * width);
    code_count(coder, &layout->stream_size,
               is_usual ? stream_size_width : has_scopes * SPKI_MIN(stream_size_width, 32));
    if (SPKI_UNLIKELY(chosen.has_no_pc | chosen.has_annexes)) {
        code_rare_count(coder, &layout->no_pc_count, chosen.has_no_pc * width);
        code_rare_count(coder, &layout->annexes.count, chosen.has_annexes * width);
    } else {
        layout->no_pc_count = layout->annexes.count = 0;
    }
}

/* ---- The places of the sections ---- */

SPKI_INLINE uint64_t block_count(uint64_t site_count, uint64_t block_sites) {
    return (site_count + block_sites - 1) / block_sites;
}

SPKI_INLINE uint64_t place_column(const spki_layout *layout, spki_sparse_column *column,
                                  uint64_t at) {
    uint64_t blocks = block_count(layout->site_count, SPKI_RANK_BLOCK_SITES);
    column->ranks_at = at;
    at += (layout->site_count + blocks * layout->rank_width) & spki_all_if(column->count != 0);
    column->offsets_at = at;
    return at + (uint64_t)column->count * layout->offset_width;
}

#define ADD_COLUMN_WIDTH(field, width) +layout->width /* NOLINT(bugprone-macro-parentheses) */

/* A layout of zeros is a unit with no sites. */
static SPKI_COLD SPKI_NOINLINE spk_status fail_to_open(spki_layout *layout, spk_status status) {
    *layout = (spki_layout){0};
    return status;
}

/* `at` is where the code size lies. Counts have 32 bits and widths 8, so the sum cannot overflow:
 * if the result lies within the blob, so does every section. */
static SPKI_NOINLINE spk_status place_sections(spki_layout *layout, uint64_t at) {
    uint64_t sites = layout->site_count;
    at += (uint64_t)layout->code_size_width + layout->frame_size_width;
    layout->buckets_at = at;
    layout->site_width = spki_index_width(sites);
    at += (uint64_t)(layout->bucket_count - (layout->bucket_count != 0)) * layout->site_width;

    layout->site_rows_at = at;
    layout->call_width =
        spki_index_width((uint64_t)layout->call_count + layout->has_frameless_site);
    layout->flags_index_width = spki_width(layout->flags_count);
    layout->has_map_width = layout->map_mode == SPKI_MAPS_SOME;
    layout->site_row_width = 0U SPKI_SITE_COLUMNS(ADD_COLUMN_WIDTH);
    at += sites * layout->site_row_width;

    layout->calls_at = at;
    layout->offset_width = spki_width(layout->stream_size);
    layout->call_row_width = 0U SPKI_CALL_COLUMNS(ADD_COLUMN_WIDTH);
    layout->has_narrow_rows =
        SPKI_MAX(layout->site_row_width, layout->call_row_width) <= SPKI_LOAD_BITS;
    at += layout->call_count * layout->call_row_width;

    layout->flags_at = at;
    at += (uint64_t)layout->flags_count * layout->flags_width;

    layout->rank_width = layout->site_width & (uint32_t)spki_all_if(sites > SPKI_RANK_BLOCK_SITES);
    at = place_column(layout, &layout->frame_groups, at);
    if (SPKI_UNLIKELY(layout->annexes.count)) {
        at = place_column(layout, &layout->annexes, at);
    }

    layout->stream_at = at;
    at += (uint64_t)layout->stream_size * 8;

    layout->dictionary_at = at;
    layout->index_width = spki_index_width(layout->dictionary_count);
    layout->code_width = layout->tag_width + layout->payload_width;
    layout->code_mask = spki_mask(layout->tag_width + layout->payload_width);
    layout->tag_mask = spki_mask(layout->tag_width);
    at += layout->dictionary_count * layout->code_width;

    layout->map_directory_at = at;
    layout->map_entry_width = layout->map_offset_width + SPKI_MAP_FORM_BITS +
                              spki_root_count_width(layout) + SPKI_MAP_BLOCK_SITES;
    if (layout->map_mode == SPKI_MAPS_ALL || layout->map_mode == SPKI_MAPS_SOME) {
        /* The last entry has a bit only for each site that there is. */
        at += block_count(sites, SPKI_MAP_BLOCK_SITES) * layout->map_entry_width -
              (0 - sites) % SPKI_MAP_BLOCK_SITES;
    }
    layout->maps_at = at;

    uint64_t bit_count = (uint64_t)layout->size * 8;
    layout->pcs_at = bit_count - spki_pc_bits(layout);
    return SPKI_LIKELY(at + spki_pc_bits(layout) <= bit_count)
               ? SPK_OK
               : fail_to_open(layout, SPK_ERROR_BAD_INPUT);
}

/* ---- Writing ---- */

void spki_write_header(spk_stream *blob, const spki_draft *draft, spki_layout *layout) {
    spki_bit_writer writer;
    if (!spki_stream_begin(blob, SPKI_MOST_HEADER_BITS, &writer)) {
        return;
    }
    layout->code_size_width = spki_header_width(draft->code_size);
    layout->frame_size_width = spki_header_width(draft->frame_size);
    header_choices chosen = {
        /* The other counts are no larger than the count of sites. */
        .count_width =
            spki_header_width(layout->site_count | layout->bucket_count | layout->dictionary_count |
                              layout->call_count | layout->stream_size >> STREAM_SIZE_EXTRA_BITS),
        .has_sizes = draft->code_size || draft->frame_size,
        .has_no_pc = layout->no_pc_count != 0,
        .has_scopes = layout->call_count || layout->stream_size,
        .has_annexes = layout->annexes.count != 0};
    header_coder coder = {WRITE_HEADER,        &writer,     NULL, VERSION_BITS,
                          SPKI_FORMAT_VERSION, VERSION_BITS};
    code_header(&coder, layout, chosen);
    spki_put_wide(&writer, draft->code_size, layout->code_size_width);
    spki_put_wide(&writer, draft->frame_size, layout->frame_size_width);
    spki_stream_end(blob, &writer);
    layout->size = SPK_MAX_BLOB_SIZE;
    if (place_sections(layout, coder.at) != SPK_OK) {
        blob->status = SPK_ERROR_LIMIT;
    }
    SPKI_ASSERT(blob->status != SPK_OK || layout->buckets_at == blob->bit_count);
}

/* ---- Reading ---- */

SPKI_INLINE spk_status read_header(spki_layout *layout, uint64_t first_word, header_job job) {
    header_coder coder = {job, NULL, &layout->span, VERSION_BITS, first_word >> VERSION_BITS, 0};
    code_header(&coder, layout, (header_choices){0});
    /* The usual header's counts are too narrow to pass the limit. */
    if (SPKI_UNLIKELY((job != READ_USUAL_HEADER && layout->site_count > SPK_MAX_SITES) ||
                      layout->no_pc_count > layout->site_count)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    return place_sections(layout, coder.at);
}

static SPKI_NOINLINE spk_status read_any_header(spki_layout *layout, uint64_t first_word) {
    return read_header(layout, first_word, READ_ANY_HEADER);
}

SPKI_INLINE bool is_usual_header(uint64_t first_word) {
    unsigned map_mode = (first_word >> VERSION_BITS) % (1U << MAP_MODE_BITS);
    unsigned count_code = (first_word >> (VERSION_BITS + MAP_MODE_BITS)) % (1U << WIDTH_CODE_BITS);
    return map_mode != SPKI_MAPS_SLOTS && count_code <= 12 && first_word >> HAS_SCOPES_AT & 1;
}

spk_status spk_open(spk_unit *unit, const void *blob, size_t size) {
    spki_layout *layout = (spki_layout *)unit;
    if (SPKI_UNLIKELY(!blob || size > SPK_MAX_BLOB_SIZE)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    layout->span = spki_span_of(blob, size);
    layout->size = (uint32_t)size;
    layout->tags = spki_standard_tags;
    uint64_t first_word = spki_load(&layout->span, 0);
    unsigned version = first_word % (1U << VERSION_BITS);
    if (SPKI_UNLIKELY(version != SPKI_FORMAT_VERSION)) {
        return fail_to_open(layout, version ? SPK_ERROR_UNSUPPORTED : SPK_ERROR_BAD_INPUT);
    }
    return SPKI_LIKELY(is_usual_header(first_word))
               ? read_header(layout, first_word, READ_USUAL_HEADER)
               : read_any_header(layout, first_word);
}

uint32_t spk_site_count(const spk_unit *unit) {
    return spki_layout_of(unit)->site_count;
}

uint32_t spk_code_size(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    uint64_t at = layout->buckets_at - layout->frame_size_width - layout->code_size_width;
    return spki_field(&layout->span, at, layout->code_size_width);
}

uint32_t spk_frame_size(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    return spki_field(&layout->span, layout->buckets_at - layout->frame_size_width,
                      layout->frame_size_width);
}
