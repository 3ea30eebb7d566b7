/* A site's GC map. The cursor is the next column of its bitmap, or the next root of its run. */
#include "format/dictionary.h"
#include "format/maps.h"
#include "format/rows.h"
#include "format/slot_maps.h"

bool spk_site_has_map(const spk_unit *unit, uint32_t site) {
    const spki_layout *layout = spki_layout_of(unit);
    return site < layout->site_count && spki_get_has_map(layout, site);
}

/* Finds the bitmap's next set bit, and moves the cursor past it. */
static bool next_set_bit(const spki_span *span, uint64_t at, uint32_t width, uint64_t *cursor,
                         uint32_t *column) {
    for (; *cursor < width; *cursor += SPKI_LOAD_BITS) {
        uint64_t word = spki_load(span, at + *cursor) &
                        spki_mask((size_t)SPKI_MIN(width - *cursor, SPKI_LOAD_BITS));
        if (word) {
            *column = (uint32_t)*cursor + spki_lowest_bit(word);
            *cursor = (uint64_t)*column + 1;
            return true;
        }
    }
    return false;
}

static SPKI_NOINLINE size_t read_slot_roots(const spki_layout *layout, uint32_t site,
                                            uint64_t *cursor, spk_root *out, size_t capacity) {
    spki_bit_reader reader = spki_reader_at(&layout->span, layout->maps_at);
    spki_slots slots = spki_get_slots(&reader);
    uint64_t at = reader.at + (uint64_t)site * slots.width;
    size_t count = 0;
    uint32_t slot;
    while (count < capacity && next_set_bit(&layout->span, at, slots.width, cursor, &slot)) {
        uint32_t offset = ((uint32_t)slots.first + slot) << slots.shift;
        out[count++] = (spk_root){.place = spk_stack(slots.type, (int32_t)offset)};
    }
    return count;
}

static spk_root get_root(const spki_layout *layout, uint32_t index) {
    return spki_root_of_entry(spki_get_entry(layout, index));
}

static SPKI_NOINLINE size_t read_any_roots(const spki_layout *layout, uint32_t site,
                                           uint64_t *cursor, spk_root *out, size_t capacity) {
    spki_map_block block = spki_get_map_block(layout, site);
    uint32_t map = spki_map_number(&block, site);
    size_t count = 0;
    if (map == 0) {
        return 0;
    }
    if (block.form == SPKI_MAP_RUNS) {
        uint32_t first = spki_run_end(layout, &block, map - 1);
        uint32_t length = spki_run_end(layout, &block, map) - first;
        uint64_t at = spki_runs_at(layout, &block, spki_map_count(layout, &block, site));
        for (; count < capacity && *cursor < length; ++*cursor) {
            out[count++] = get_root(
                layout, spki_entry(&layout->span, at, first + *cursor, layout->index_width));
        }
        return count;
    }
    uint64_t at = spki_bitmap_at(layout, &block, map);
    uint32_t column;
    while (count < capacity && next_set_bit(&layout->span, at, block.width, cursor, &column)) {
        out[count++] = get_root(layout, spki_column_root(layout, &block, column));
    }
    return count;
}

/* Writes the roots of a one-word bitmap. Returns their end, or null on meeting a wide one. */
SPKI_INLINE spk_root *write_tagged_roots(const spki_layout *layout, spki_map_block block,
                                         spki_map_form form, uint64_t bitmap,
                                         spk_root *restrict root) {
    block.form = form;
    for (; bitmap; bitmap &= bitmap - 1, root++) {
        spki_dictionary_code code =
            spki_get_code(layout, spki_column_root(layout, &block, spki_lowest_bit(bitmap)));
        if (SPKI_UNLIKELY(code.tag == SPKI_WIDE_TAG)) {
            return NULL;
        }
        uint64_t head = spki_head_of(spki_tagged_value(code));
        memset(root, 0, sizeof *root);
        memcpy(&root->place, &head, sizeof head);
    }
    return root;
}

size_t spk_read_roots(const spk_unit *unit, uint32_t site, uint64_t *cursor, spk_root *out,
                      size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    if (SPKI_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    if (layout->map_mode != SPKI_MAPS_ALL) {
        if (layout->map_mode == SPKI_MAPS_SLOTS) {
            return read_slot_roots(layout, site, cursor, out, capacity);
        }
        if (!spki_get_has_map(layout, site)) {
            return 0;
        }
    }
    spki_map_block block = spki_get_map_block(layout, site);
    if (SPKI_LIKELY(block.form != SPKI_MAP_RUNS && block.width <= SPKI_LOAD_BITS &&
                    block.width <= capacity && *cursor == 0)) {
        /* The usual map is one word, and all of it fits. */
        uint32_t map = spki_map_number(&block, site);
        uint64_t bitmap = spki_load(&layout->span, spki_bitmap_at(layout, &block, map)) &
                          spki_mask(block.width) & spki_all_if(map != 0);
        spk_root *end = block.form == SPKI_MAP_LISTED
                            ? write_tagged_roots(layout, block, SPKI_MAP_LISTED, bitmap, out)
                            : write_tagged_roots(layout, block, SPKI_MAP_DIRECT, bitmap, out);
        if (SPKI_LIKELY(end)) {
            *cursor = SPKI_LOAD_BITS;
            return (size_t)(end - out);
        }
    }
    return read_any_roots(layout, site, cursor, out, capacity);
}
