/* The bounds of the maps, and their verification. */
#include "format/maps.h"

#include "format/dictionary.h"

static const char no_such_root[] = "a map names a root that does not exist";
static const char derived_root_late[] = "a derived root comes after a plain one";
static const char too_many_roots[] = "a map has too many roots";

static uint64_t block_end(const spki_layout *layout, const spki_map_block *block, uint32_t site) {
    uint32_t map_count = spki_map_count(layout, block, site);
    if (block->form == SPKI_MAP_RUNS) {
        return spki_runs_at(layout, block, map_count) +
               (uint64_t)spki_run_end(layout, block, map_count) * layout->index_width;
    }
    return spki_bitmap_at(layout, block, map_count + 1);
}

uint64_t spki_maps_end(const spki_layout *layout) {
    if (layout->map_mode == SPKI_MAPS_NONE || layout->site_count == 0) {
        return layout->maps_at;
    }
    spki_map_block last = spki_get_map_block(layout, layout->site_count - 1);
    return block_end(layout, &last, layout->site_count - 1);
}

/* A list of roots, or a run. */
static const char *check_root_indexes(const spki_layout *layout, const uint8_t *uses, uint64_t at,
                                      uint32_t count) {
    /* They are distinct. This also bounds the work when an index has no width. */
    if (count > layout->dictionary_count) {
        return too_many_roots;
    }
    unsigned may_be_derived = SPKI_USE_DERIVED;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t root = spki_entry(&layout->span, at, i, layout->index_width);
        if (root >= layout->dictionary_count || !(uses[root] & SPKI_USE_ROOT)) {
            return no_such_root;
        }
        if (uses[root] & SPKI_USE_DERIVED & ~may_be_derived) {
            return derived_root_late;
        }
        may_be_derived &= uses[root];
    }
    return NULL;
}

static const char *check_bitmap(const spki_layout *layout, const uint8_t *uses,
                                const spki_map_block *block, uint32_t map) {
    uint64_t at = spki_bitmap_at(layout, block, map);
    uint32_t count = 0;
    for (uint32_t first = 0; first < block->width; first += 32) {
        uint32_t word = spki_field(&layout->span, at + first, SPKI_MIN(block->width - first, 32));
        count += spki_popcount(word);
        for (; block->form == SPKI_MAP_DIRECT && word; word &= word - 1) {
            unsigned use = uses[first + spki_lowest_bit(word)];
            if ((use & (SPKI_USE_ROOT | SPKI_USE_DERIVED)) != SPKI_USE_ROOT) {
                return use & SPKI_USE_DERIVED ? derived_root_late : no_such_root;
            }
        }
    }
    return count > SPK_MAX_ROOTS ? too_many_roots : NULL;
}

static const char *check_run(const spki_layout *layout, const uint8_t *uses,
                             const spki_map_block *block, uint32_t map, uint32_t map_count) {
    uint32_t first = spki_run_end(layout, block, map - 1);
    uint32_t end = spki_run_end(layout, block, map);
    if (end - first > SPK_MAX_ROOTS || end < first ||
        end > spki_run_end(layout, block, map_count)) {
        return too_many_roots;
    }
    uint64_t at = spki_runs_at(layout, block, map_count) + (uint64_t)first * layout->index_width;
    return check_root_indexes(layout, uses, at, end - first);
}

const char *spki_check_maps(const spki_layout *layout, const uint8_t *uses) {
    uint32_t site_count = layout->map_mode == SPKI_MAPS_NONE ? 0 : layout->site_count;
    uint64_t at = layout->maps_at;
    const char *fault = NULL;
    for (uint32_t site = 0; site < site_count && !fault; site += SPKI_MAP_BLOCK_SITES) {
        spki_map_block block = spki_get_map_block(layout, site);
        uint64_t end = block_end(layout, &block, site);
        if (block.at != at || end > (uint64_t)layout->size * 8 || block.form > SPKI_MAP_RUNS ||
            block.width > layout->dictionary_count) {
            return "a block of maps is out of place, or of no known form";
        }
        at = end;
        if (block.form == SPKI_MAP_LISTED) {
            fault = check_root_indexes(layout, uses, block.at, block.width);
        }
        uint32_t map_count = spki_map_count(layout, &block, site);
        for (uint32_t map = 1; map <= map_count && !fault; map++) {
            fault = block.form == SPKI_MAP_RUNS ? check_run(layout, uses, &block, map, map_count)
                                                : check_bitmap(layout, uses, &block, map);
        }
    }
    return fault;
}
