/* The GC maps, in blocks of 16 sites. Neighbouring sites use few roots between them and often the
 * same map, so a block lists its roots once, and stores a bitmap over them only where the map
 * changes. A site with no map stores nothing, and changes nothing. */
#ifndef SPKI_FORMAT_MAPS_H
#define SPKI_FORMAT_MAPS_H

#include "format/draft.h"

typedef enum spki_map_form {
    SPKI_MAP_LISTED, /* the block's roots, derived ones first, then bitmaps over that list */
    SPKI_MAP_DIRECT, /* bitmaps over the start of the dictionary, where a list would not pay */
    SPKI_MAP_RUNS    /* where each map ends, then their roots: for sites that share few */
} spki_map_form;

typedef struct spki_map_block {
    uint64_t at;
    uint32_t form;
    uint32_t width; /* of a bitmap */
    uint32_t
        changes; /* a bit for each site whose map differs from the one before; first, from {} */
} spki_map_block;

/* ---- Packing ---- */

/* Where a dictionary entry stands in the block that last used it. */
typedef struct spki_root_column {
    uint32_t block, column;
} spki_root_column;

typedef struct spki_maps_plan {
    SPKI_ARRAY(spki_map_block) blocks; /* `at` counts from the start of `bits` */
    spk_stream bits;
    SPKI_ARRAY(spki_root_column) columns;
    SPKI_ARRAY(uint32_t) list;
    SPKI_ARRAY(uint64_t) bitmaps;
} spki_maps_plan;

/* SPK_ERROR_LIMIT means that a site has too many distinct roots. */
spk_status spki_plan_maps(const spk_allocator *allocator, const spki_draft *draft,
                          spki_layout *layout, spki_maps_plan *plan);
void spki_put_maps(spki_bit_writer *writer, const spki_maps_plan *plan, const spki_layout *layout);

/* ---- Reading ---- */

SPKI_INLINE spki_map_block spki_get_map_block(const spki_layout *layout, uint64_t site) {
    uint64_t at = layout->map_directory_at + site / SPKI_MAP_BLOCK_SITES * layout->map_entry_width;
    uint64_t word = spki_load(&layout->span, at + layout->map_offset_width);
    spki_map_block block;
    block.at = (uint64_t)layout->maps_at + spki_field(&layout->span, at, layout->map_offset_width);
    block.form = word % (1U << SPKI_MAP_FORM_BITS);
    word >>= SPKI_MAP_FORM_BITS;
    block.width = spki_shift_out(&word, spki_root_count_width(layout));
    block.changes = (uint32_t)word; /* the bits past the block's last site are not its own */
    return block;
}

/* Which of the block's maps a site has, from 1. Map 0 is the empty one. */
SPKI_INLINE uint32_t spki_map_number(const spki_map_block *block, uint32_t site) {
    return spki_popcount16(block->changes & (uint32_t)spki_mask(site % SPKI_MAP_BLOCK_SITES + 1));
}

/* The number of maps in the block of `site`. */
SPKI_INLINE uint32_t spki_map_count(const spki_layout *layout, const spki_map_block *block,
                                    uint32_t site) {
    return spki_map_number(block,
                           SPKI_MIN(site | (SPKI_MAP_BLOCK_SITES - 1), layout->site_count - 1));
}

/* For the listed and direct forms. */
SPKI_INLINE uint64_t spki_bitmap_at(const spki_layout *layout, const spki_map_block *block,
                                    uint64_t map) {
    uint64_t list_width = layout->index_width & spki_all_if(block->form == SPKI_MAP_LISTED);
    return block->at + (list_width + map - 1) * block->width;
}

SPKI_INLINE uint32_t spki_column_root(const spki_layout *layout, const spki_map_block *block,
                                      uint32_t column) {
    return block->form == SPKI_MAP_LISTED
               ? spki_entry(&layout->span, block->at, column, layout->index_width)
               : column;
}

/* For the form of runs. A block holds at most 16 times the dictionary. */
SPKI_INLINE unsigned spki_run_end_width(const spki_layout *layout) {
    return SPKI_MIN(spki_root_count_width(layout) + 4U, 32);
}

SPKI_INLINE uint32_t spki_run_end(const spki_layout *layout, const spki_map_block *block,
                                  uint32_t map) {
    return map ? spki_entry(&layout->span, block->at, map - 1, spki_run_end_width(layout)) : 0;
}

SPKI_INLINE uint64_t spki_runs_at(const spki_layout *layout, const spki_map_block *block,
                                  uint64_t map_count) {
    return block->at + map_count * spki_run_end_width(layout);
}

/* Where the last block ends. */
uint64_t spki_maps_end(const spki_layout *layout);

/* `uses` comes from spki_check_dictionary. */
const char *spki_check_maps(const spki_layout *layout, const uint8_t *uses);

#endif
