/* The GC maps, in blocks of 16 sites. Neighbouring sites use few roots between them and often the
 * same map, so a block lists its roots once, and stores a bitmap over them only where the map
 * changes. A site with no map stores nothing, and changes nothing. */
#ifndef SPK_FORMAT_MAPS_H
#define SPK_FORMAT_MAPS_H

#include "format/draft.h"

typedef enum spk_map_form {
    SPK_MAP_LISTED, /* the block's roots, derived ones first, then bitmaps over that list */
    SPK_MAP_DIRECT, /* bitmaps over the start of the dictionary, where a list would not pay */
    SPK_MAP_RUNS    /* where each map ends, then their roots: for sites that share few */
} spk_map_form;

typedef struct spk_map_block {
    uint64_t at;
    uint32_t form;
    uint32_t width; /* of a bitmap */
    uint32_t
        changes; /* a bit for each site whose map differs from the one before; first, from {} */
} spk_map_block;

/* ---- Packing ---- */

/* Where a dictionary entry stands in the block that last used it. */
typedef struct spk_root_column {
    uint32_t block, column;
} spk_root_column;

typedef struct spk_maps_plan {
    SPK_ARRAY(spk_map_block) blocks; /* `at` counts from the start of `bits` */
    spk_stream bits;
    SPK_ARRAY(spk_root_column) columns;
    SPK_ARRAY(uint32_t) list;
    SPK_ARRAY(uint64_t) bitmaps;
} spk_maps_plan;

/* SPK_ERROR_LIMIT means that a site has too many distinct roots. */
spk_status spk_plan_maps(const spk_allocator *allocator, const spk_draft *draft, spk_layout *layout,
                         spk_maps_plan *plan);
void spk_put_maps(spk_bit_writer *writer, const spk_maps_plan *plan, const spk_layout *layout);

/* ---- Reading ---- */

SPK_INLINE spk_map_block spk_get_map_block(const spk_layout *layout, uint64_t site) {
    uint64_t at = layout->map_directory_at + site / SPK_MAP_BLOCK_SITES * layout->map_entry_width;
    uint64_t word = spk_load(&layout->span, at + layout->map_offset_width);
    spk_map_block block;
    block.at = (uint64_t)layout->maps_at + spk_field(&layout->span, at, layout->map_offset_width);
    block.form = word % (1U << SPK_MAP_FORM_BITS);
    word >>= SPK_MAP_FORM_BITS;
    block.width = spk_shift_out(&word, spk_root_count_width(layout));
    block.changes = (uint32_t)word; /* the bits past the block's last site are not its own */
    return block;
}

/* Which of the block's maps a site has, from 1. Map 0 is the empty one. */
SPK_INLINE uint32_t spk_map_number(const spk_map_block *block, uint32_t site) {
    return spk_popcount16(block->changes & (uint32_t)spk_mask(site % SPK_MAP_BLOCK_SITES + 1));
}

/* The number of maps in the block of `site`. */
SPK_INLINE uint32_t spk_map_count(const spk_layout *layout, const spk_map_block *block,
                                  uint32_t site) {
    return spk_map_number(block, SPK_MIN(site | (SPK_MAP_BLOCK_SITES - 1), layout->site_count - 1));
}

/* For the listed and direct forms. */
SPK_INLINE uint64_t spk_bitmap_at(const spk_layout *layout, const spk_map_block *block,
                                  uint64_t map) {
    uint64_t list_width = layout->index_width & spk_all_if(block->form == SPK_MAP_LISTED);
    return block->at + (list_width + map - 1) * block->width;
}

SPK_INLINE uint32_t spk_column_root(const spk_layout *layout, const spk_map_block *block,
                                    uint32_t column) {
    return block->form == SPK_MAP_LISTED
               ? spk_entry(&layout->span, block->at, column, layout->index_width)
               : column;
}

/* For the form of runs. A block holds at most 16 times the dictionary. */
SPK_INLINE unsigned spk_run_end_width(const spk_layout *layout) {
    return SPK_MIN(spk_root_count_width(layout) + 4U, 32);
}

SPK_INLINE uint32_t spk_run_end(const spk_layout *layout, const spk_map_block *block,
                                uint32_t map) {
    return map ? spk_entry(&layout->span, block->at, map - 1, spk_run_end_width(layout)) : 0;
}

SPK_INLINE uint64_t spk_runs_at(const spk_layout *layout, const spk_map_block *block,
                                uint64_t map_count) {
    return block->at + map_count * spk_run_end_width(layout);
}

/* Where the last block ends. */
uint64_t spk_maps_end(const spk_layout *layout);

/* `uses` comes from spk_check_dictionary. */
const char *spk_check_maps(const spk_layout *layout, const uint8_t *uses);

#endif
