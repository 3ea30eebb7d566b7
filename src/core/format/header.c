/* The header's writer and its reader, field for field, and the arithmetic that both share. */
#include "format/rows.h"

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

SPKI_INLINE uint64_t block_count(uint64_t site_count, uint64_t block_sites) {
    return (site_count + block_sites - 1) / block_sites;
}

SPKI_INLINE uint64_t place_sparse_column(const spki_layout *layout, spki_sparse_column *column,
                                         uint64_t at) {
    uint64_t blocks = block_count(layout->site_count, SPKI_RANK_BLOCK_SITES);
    column->ranks_at = at;
    at += (layout->site_count + blocks * layout->rank_width) & spki_all_if(column->count != 0);
    column->offsets_at = at;
    return at + (uint64_t)column->count * layout->offset_width;
}

/* `at` is the end of the header. Counts have 32 bits and widths 8, so the sum cannot overflow: if
 * the result lies within the blob, so does every section. */
SPKI_INLINE uint64_t place_sections(spki_layout *layout, uint64_t at) {
    uint64_t sites = layout->site_count;
    at += (uint64_t)layout->code_size_width + layout->frame_size_width;
    layout->buckets_at = at;
    layout->site_width = spki_index_width(sites);
    at += (uint64_t)(layout->bucket_count - (layout->bucket_count != 0)) * layout->site_width;

    layout->site_rows_at = at;
    layout->call_width =
        spki_index_width((uint64_t)layout->call_count + layout->has_frameless_site);
    layout->flags_index_width = spki_width(layout->flags_count);
    layout->site_row_width = layout->call_width + layout->position_width +
                             layout->flags_index_width + (layout->map_mode == SPKI_MAPS_SOME);
    at += sites * layout->site_row_width;

    layout->calls_at = at;
    layout->offset_width = spki_width(layout->stream_size);
    layout->call_row_width = layout->call_width + layout->method_width + layout->position_width +
                             layout->offset_width + layout->local_count_width +
                             layout->frame_flags_width;
    layout->has_narrow_rows =
        SPKI_MAX(layout->site_row_width, layout->call_row_width) <= SPKI_PUT_BITS;
    at += layout->call_count * layout->call_row_width;

    layout->flags_at = at;
    at += (uint64_t)layout->flags_count * layout->flags_width;

    layout->rank_width = layout->site_width & (uint32_t)spki_all_if(sites > SPKI_RANK_BLOCK_SITES);
    at = place_sparse_column(layout, &layout->frame_groups, at);
    if (SPKI_UNLIKELY(layout->annexes.count)) {
        at = place_sparse_column(layout, &layout->annexes, at);
    }

    layout->stream_at = at;
    at += (uint64_t)layout->stream_size * 8;

    layout->dictionary_at = at;
    layout->index_width = spki_index_width(layout->dictionary_count);
    layout->code_width = layout->tag_width + layout->payload_width;
    layout->code_mask = spki_mask(layout->tag_width + layout->payload_width);
    layout->tag_mask = (uint32_t)spki_mask(layout->tag_width);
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
    return at;
}

SPKI_INLINE unsigned stream_size_width(unsigned count_width) {
    return SPKI_MIN(count_width + STREAM_SIZE_EXTRA_BITS, 32);
}

/* All that comes before the counts fits in one load. */
typedef struct header_word {
    uint64_t bits;
    unsigned used;
} header_word;

/* ---- Writing ---- */

SPKI_INLINE void give_bits(header_word *word, unsigned field, unsigned width) {
    word->bits |= (uint64_t)field << word->used;
    word->used += width;
}

SPKI_INLINE void give_width(header_word *word, unsigned width) {
    give_bits(word, spki_width_code(width), WIDTH_CODE_BITS);
}

uint64_t spki_put_header(const uint8_t *blob, spki_layout *layout, spki_bit_writer *writer) {
    bool has_tables = layout->map_mode != SPKI_MAPS_SLOTS;
    bool has_sizes = layout->code_size_width || layout->frame_size_width;
    bool has_scopes = layout->call_count || layout->stream_size;
    /* The other counts are no larger than the count of sites. */
    unsigned count_width =
        spki_header_width(layout->site_count | layout->bucket_count | layout->dictionary_count |
                          layout->call_count | layout->stream_size >> STREAM_SIZE_EXTRA_BITS);

    header_word word = {SPKI_FORMAT_VERSION, VERSION_BITS};
    give_bits(&word, layout->map_mode, MAP_MODE_BITS);
    give_width(&word, count_width);
    give_width(&word, layout->pc_width);
    give_bits(&word, has_sizes, 1);
    if (has_tables) {
        give_bits(&word, layout->tag_width - (unsigned)SPKI_LEAST_TAG_WIDTH, TAG_WIDTH_BITS);
        give_bits(&word, layout->payload_width, PAYLOAD_WIDTH_BITS);
        give_width(&word, layout->map_offset_width);
        give_width(&word, layout->flags_width);
        give_bits(&word, layout->no_pc_count != 0, 1);
        give_bits(&word, has_scopes, 1);
    }
    if (has_scopes) {
        give_width(&word, layout->position_width);
        give_width(&word, layout->method_width);
        give_width(&word, layout->local_count_width);
        give_width(&word, layout->frame_flags_width);
        give_bits(&word, layout->has_frameless_site, 1);
        give_bits(&word, layout->annexes.count != 0, 1);
    }

    if (has_sizes) {
        give_width(&word, layout->code_size_width);
        give_width(&word, layout->frame_size_width);
    }

    spki_bit_writer out = *writer;
    spki_put_wide(&out, word.bits, word.used);
    spki_put(&out, layout->site_count, count_width);
    spki_put(&out, layout->bucket_count, count_width);
    if (has_tables) {
        spki_put(&out, layout->dictionary_count, count_width);
        spki_put(&out, layout->flags_count, layout->flags_width ? count_width : 0);
    }
    if (has_scopes) {
        spki_put(&out, layout->call_count, count_width);
        spki_put(&out, layout->frame_groups.count, count_width);
        spki_put(&out, layout->stream_size, stream_size_width(count_width));
    }
    spki_put(&out, layout->no_pc_count, layout->no_pc_count ? count_width : 0);
    spki_put(&out, layout->annexes.count, layout->annexes.count ? count_width : 0);
    *writer = out;
    return place_sections(layout, (uint64_t)(writer->at - blob) * 8 + writer->fill);
}

/* ---- Reading ---- */

SPKI_INLINE unsigned take_bits(header_word *word, unsigned width) {
    unsigned field = (unsigned)(word->bits & ((1U << width) - 1));
    word->bits >>= width;
    word->used += width;
    return field;
}

SPKI_INLINE unsigned take_width(header_word *word) {
    return spki_coded_width(take_bits(word, WIDTH_CODE_BITS));
}

SPKI_INLINE unsigned take_width_if(header_word *word, unsigned is_present) {
    return spki_coded_width(take_bits(word, is_present * WIDTH_CODE_BITS));
}

/* A layout of zeros is a unit with no sites. */
static SPKI_NOINLINE spk_status fail_to_open(spki_layout *layout, spk_status status) {
    *layout = (spki_layout){0};
    return status;
}

/* Reads all that follows the version. It is compiled twice: for the usual header, whose fields are
 * at known places, and for any. */
SPKI_INLINE spk_status read_header(spki_layout *layout, uint64_t first_word, bool is_usual) {
    header_word word = {first_word >> VERSION_BITS, VERSION_BITS};
    spki_row_size size = is_usual ? SPKI_NARROW_ROWS : SPKI_ANY_ROWS;
    layout->map_mode = take_bits(&word, MAP_MODE_BITS);
    unsigned count_width = take_width(&word);
    layout->pc_width = take_width(&word);
    bool has_sizes = take_bits(&word, 1);

    /* What is absent has no bits, so it reads as zero. */
    unsigned has_tables = is_usual || layout->map_mode != SPKI_MAPS_SLOTS;
    layout->tag_width = take_bits(&word, has_tables * TAG_WIDTH_BITS) + SPKI_LEAST_TAG_WIDTH;
    layout->payload_width = take_bits(&word, has_tables * PAYLOAD_WIDTH_BITS);
    layout->map_offset_width = take_width_if(&word, has_tables);
    layout->flags_width = take_width_if(&word, has_tables);
    bool has_no_pc = take_bits(&word, has_tables);
    unsigned has_scopes = take_bits(&word, has_tables) | is_usual;
    layout->position_width = take_width_if(&word, has_scopes);
    layout->method_width = take_width_if(&word, has_scopes);
    layout->local_count_width = take_width_if(&word, has_scopes);
    layout->frame_flags_width = take_width_if(&word, has_scopes);
    layout->has_frameless_site = take_bits(&word, has_scopes);
    bool has_annexes = take_bits(&word, has_scopes);
    layout->code_size_width = take_width_if(&word, has_sizes);
    layout->frame_size_width = take_width_if(&word, has_sizes);

    uint64_t at = word.used;
    unsigned flags_count_width = count_width & (unsigned)spki_all_if(layout->flags_width != 0);
    spki_row_reader counts = spki_open_row(layout, at, size);
    layout->site_count = spki_next_column(&counts, count_width);
    layout->bucket_count = spki_next_column(&counts, count_width);
    layout->dictionary_count = spki_next_column(&counts, has_tables * count_width);
    layout->flags_count = spki_next_column(&counts, flags_count_width);
    at += (2 + has_tables) * count_width + flags_count_width;
    counts = spki_open_row(layout, at, size);
    layout->call_count = spki_next_column(&counts, has_scopes * count_width);
    layout->frame_groups.count = spki_next_column(&counts, has_scopes * count_width);
    layout->stream_size = spki_next_column(&counts, has_scopes * stream_size_width(count_width));
    at += (uint64_t)has_scopes * (2 * count_width + stream_size_width(count_width));
    spki_bit_reader rare = spki_reader_at(&layout->span, at);
    layout->no_pc_count = SPKI_UNLIKELY(has_no_pc) ? spki_get(&rare, count_width) : 0;
    layout->annexes.count = SPKI_UNLIKELY(has_annexes) ? spki_get(&rare, count_width) : 0;

    uint64_t bit_count = (uint64_t)layout->size * 8;
    layout->pcs_at = bit_count - spki_pc_bits(layout);
    if (SPKI_UNLIKELY(place_sections(layout, rare.at) + spki_pc_bits(layout) > bit_count ||
                      layout->site_count > SPK_MAX_SITES ||
                      layout->no_pc_count > layout->site_count)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    return SPK_OK;
}

static SPKI_NOINLINE spk_status read_any_header(spki_layout *layout, uint64_t first_word) {
    return read_header(layout, first_word, false);
}

/* It has tables and scopes, and four counts fit one load. */
SPKI_INLINE bool is_usual_header(uint64_t first_word) {
    header_word word = {first_word >> VERSION_BITS, 0};
    bool has_tables = take_bits(&word, MAP_MODE_BITS) != SPKI_MAPS_SLOTS;
    return has_tables && 4 * take_width(&word) <= SPKI_LOAD_BITS && first_word >> HAS_SCOPES_AT & 1;
}

spk_status spk_open(spk_unit *unit, const void *blob, size_t size) {
    spki_layout *layout = (spki_layout *)unit;
    if (SPKI_UNLIKELY(!blob || size > SPK_MAX_BLOB_SIZE)) {
        return fail_to_open(layout, SPK_ERROR_BAD_INPUT);
    }
    layout->span = spki_span_of(blob, size);
    layout->size = (uint32_t)size;
    uint64_t first_word = spki_load(&layout->span, 0);
    unsigned version = first_word % (1U << VERSION_BITS);
    if (SPKI_UNLIKELY(version != SPKI_FORMAT_VERSION)) {
        return fail_to_open(layout, version ? SPK_ERROR_UNSUPPORTED : SPK_ERROR_BAD_INPUT);
    }
    return SPKI_LIKELY(is_usual_header(first_word)) ? read_header(layout, first_word, true)
                                                    : read_any_header(layout, first_word);
}
