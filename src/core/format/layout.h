/* A blob's header, and where its sections lie. docs/format.md describes the bits.
 *
 * The packer fills in an spki_layout and writes it; spk_open reads it back into the caller's
 * spk_unit. Both then place the sections with the same code, so they cannot disagree. */
#ifndef SPKI_FORMAT_LAYOUT_H
#define SPKI_FORMAT_LAYOUT_H

#include "stream/bit_reader.h"
#include "stream/bit_writer.h"

#include <scopepack/reader.h>

enum {
    SPKI_FORMAT_VERSION = 1,
    SPKI_LEAST_TAG_WIDTH = 2,
    SPKI_RANK_BLOCK_SITES = 32,
    SPKI_MAP_BLOCK_SITES = 16,
    SPKI_MAP_FORM_BITS = 2
};

typedef enum spki_map_mode {
    SPKI_MAPS_NONE,
    SPKI_MAPS_ALL,
    SPKI_MAPS_SOME, /* each site's row says whether it has one */
    SPKI_MAPS_SLOTS /* the unit is nothing but pcs and bitmaps of stack slots */
} spki_map_mode;

/* A column of group offsets in which most entries may be 0. See sparse_column.h. */
typedef struct SPKI_MAY_ALIAS spki_sparse_column {
    uint64_t ranks_at, offsets_at;
    uint32_t count; /* of entries that are not 0 */
} spki_sparse_column;

/* Every `_at` is a position in bits. What a read multiplies or adds to one is 64 bits wide too, so
 * that it needs no widening there. */
typedef struct SPKI_MAY_ALIAS spki_layout {
    spki_span span;
    uint32_t size;

    /* From the header. */
    uint32_t site_count, no_pc_count, bucket_count;
    uint32_t flags_count, dictionary_count, call_count, stream_size;
    uint32_t map_mode, has_frameless_site;
    uint32_t pc_width, flags_width, tag_width, payload_width, map_offset_width;
    uint32_t position_width, method_width, local_count_width, frame_flags_width;
    uint32_t code_size_width, frame_size_width;
    spki_sparse_column frame_groups, annexes;

    /* Worked out from it. */
    uint32_t site_width, rank_width, call_width, flags_index_width, offset_width, index_width;
    uint32_t has_narrow_rows, tag_mask;
    uint64_t site_row_width, call_row_width, code_width, code_mask, map_entry_width;
    uint64_t buckets_at, site_rows_at, calls_at, flags_at, stream_at, dictionary_at;
    uint64_t map_directory_at, maps_at, pcs_at;
} spki_layout;

_Static_assert(sizeof(spki_layout) <= sizeof(spk_unit), "it fits the opaque words");

SPKI_INLINE const spki_layout *spki_layout_of(const spk_unit *unit) {
    return (const spki_layout *)unit;
}

SPKI_INLINE uint32_t spki_pc_count(const spki_layout *layout) {
    return layout->site_count - layout->no_pc_count;
}

SPKI_INLINE uint64_t spki_pc_bits(const spki_layout *layout) {
    return (uint64_t)spki_pc_count(layout) * layout->pc_width;
}

/* For a number of roots from 0 to the dictionary's size. */
SPKI_INLINE unsigned spki_root_count_width(const spki_layout *layout) {
    return layout->index_width + 1;
}

/* The header gives a width in four bits, so few widths above 12 exist. */
SPKI_INLINE unsigned spki_coded_width(size_t code) {
    static const uint8_t widths[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 20, 32};
    return widths[code];
}

SPKI_INLINE unsigned spki_width_code(unsigned width) {
    return width <= 12 ? width : 13U + (width > 16) + (width > 20);
}

/* The narrowest width that the header can give and that holds `number`. */
SPKI_INLINE unsigned spki_header_width(uint64_t number) {
    return spki_coded_width(spki_width_code(spki_width(number)));
}

/* The position of a group. Offsets count from 1, since 0 means "no group". */
SPKI_INLINE uint64_t spki_group_at(const spki_layout *layout, uint32_t offset) {
    return layout->stream_at + (uint64_t)offset * 8 - 8;
}

enum { SPKI_MOST_HEADER_BITS = 512 };

/* Writes the header, and works out the rest of the layout. Returns where the maps begin. */
uint64_t spki_put_header(const uint8_t *blob, spki_layout *layout, spki_bit_writer *writer);

#endif
