/* The bounds of the maps, and their verification. */
#include "format/maps.h"

#include "format/dictionary.h"

static const char no_such_root[] = "a map names a root that does not exist";
static const char derived_root_late[] = "a derived root comes after a plain one";
static const char too_many_roots[] = "a map has too many roots";

static uint64_t block_end(const spk_layout *layout, const spk_map_block *block, uint32_t site) {
    uint32_t map_count = spk_map_count(layout, block, site);
    if (block->form == SPK_MAP_RUNS) {
        return spk_runs_at(layout, block, map_count) +
               (uint64_t)spk_run_end(layout, block, map_count) * layout->index_width;
    }
    return spk_bitmap_at(layout, block, map_count + 1);
}

uint64_t spk_maps_end(const spk_layout *layout) {
    if (layout->map_mode == SPK_MAPS_NONE || layout->site_count == 0) {
        return layout->maps_at;
    }
    spk_map_block last = spk_get_map_block(layout, layout->site_count - 1);
    return block_end(layout, &last, layout->site_count - 1);
}

/* A list of roots, or a run. */
static const char *check_root_indexes(const spk_layout *layout, const uint8_t *uses, uint64_t at,
                                      uint32_t count) {
    /* They are distinct. This also bounds the work when an index has no width. */
    if (count > layout->dictionary_count) {
        return too_many_roots;
    }
    unsigned may_be_derived = SPK_USE_DERIVED;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t root = spk_entry(&layout->span, at, i, layout->index_width);
        if (root >= layout->dictionary_count || !(uses[root] & SPK_USE_ROOT)) {
            return no_such_root;
        }
        if (uses[root] & SPK_USE_DERIVED & ~may_be_derived) {
            return derived_root_late;
        }
        may_be_derived &= uses[root];
    }
    return NULL;
}

static const char *check_bitmap(const spk_layout *layout, const uint8_t *uses,
                                const spk_map_block *block, uint32_t map) {
    uint64_t at = spk_bitmap_at(layout, block, map);
    uint32_t count = 0;
    for (uint32_t first = 0; first < block->width; first += 32) {
        uint32_t word = spk_field(&layout->span, at + first, SPK_MIN(block->width - first, 32));
        count += spk_popcount(word);
        for (; block->form == SPK_MAP_DIRECT && word; word &= word - 1) {
            unsigned use = uses[first + spk_lowest_bit(word)];
            if ((use & (SPK_USE_ROOT | SPK_USE_DERIVED)) != SPK_USE_ROOT) {
                return use & SPK_USE_DERIVED ? derived_root_late : no_such_root;
            }
        }
    }
    return count > SPK_MAX_ROOTS ? too_many_roots : NULL;
}

static const char *check_run(const spk_layout *layout, const uint8_t *uses,
                             const spk_map_block *block, uint32_t map, uint32_t map_count) {
    uint32_t first = spk_run_end(layout, block, map - 1);
    uint32_t end = spk_run_end(layout, block, map);
    if (end - first > SPK_MAX_ROOTS || end < first || end > spk_run_end(layout, block, map_count)) {
        return too_many_roots;
    }
    uint64_t at = spk_runs_at(layout, block, map_count) + (uint64_t)first * layout->index_width;
    return check_root_indexes(layout, uses, at, end - first);
}

const char *spk_check_maps(const spk_layout *layout, const uint8_t *uses) {
    uint32_t site_count = layout->map_mode == SPK_MAPS_NONE ? 0 : layout->site_count;
    uint64_t at = layout->maps_at;
    const char *fault = NULL;
    for (uint32_t site = 0; site < site_count && !fault; site += SPK_MAP_BLOCK_SITES) {
        spk_map_block block = spk_get_map_block(layout, site);
        uint64_t end = block_end(layout, &block, site);
        if (block.at != at || end > (uint64_t)layout->size * 8 || block.form > SPK_MAP_RUNS ||
            block.width > layout->dictionary_count) {
            return "a block of maps is out of place, or of no known form";
        }
        at = end;
        if (block.form == SPK_MAP_LISTED) {
            fault = check_root_indexes(layout, uses, block.at, block.width);
        }
        uint32_t map_count = spk_map_count(layout, &block, site);
        for (uint32_t map = 1; map <= map_count && !fault; map++) {
            fault = block.form == SPK_MAP_RUNS ? check_run(layout, uses, &block, map, map_count)
                                               : check_bitmap(layout, uses, &block, map);
        }
    }
    return fault;
}
