/* A site's GC map. The cursor is the next column of its bitmap, or the next root of its run. */
#include "format/dictionary.h"
#include "format/maps.h"
#include "format/rows.h"
#include "format/slot_maps.h"

bool spk_site_has_map(const spk_unit *unit, uint32_t site) {
    const spk_layout *layout = spk_layout_of(unit);
    return site < layout->site_count && spk_get_has_map(layout, site);
}

/* Finds the bitmap's next set bit, and moves the cursor past it. */
static bool next_set_bit(const spk_span *span, uint64_t at, uint32_t width, uint64_t *cursor,
                         uint32_t *column) {
    for (; *cursor < width; *cursor += SPK_LOAD_BITS) {
        uint64_t word = spk_load(span, at + *cursor) &
                        spk_mask((size_t)SPK_MIN(width - *cursor, SPK_LOAD_BITS));
        if (word) {
            *column = (uint32_t)*cursor + spk_lowest_bit(word);
            *cursor = (uint64_t)*column + 1;
            return true;
        }
    }
    return false;
}

static SPK_NOINLINE size_t read_slot_roots(const spk_layout *layout, uint32_t site,
                                           uint64_t *cursor, spk_root *out, size_t capacity) {
    spk_bit_reader reader = spk_reader_at(&layout->span, layout->maps_at);
    spk_slots slots = spk_get_slots(&reader);
    uint64_t at = reader.at + (uint64_t)site * slots.width;
    size_t count = 0;
    uint32_t slot;
    while (count < capacity && next_set_bit(&layout->span, at, slots.width, cursor, &slot)) {
        uint32_t offset = ((uint32_t)slots.first + slot) << slots.shift;
        out[count++] = (spk_root){.place = spk_stack(slots.type, (int32_t)offset)};
    }
    return count;
}

static spk_root get_root(const spk_layout *layout, uint32_t index) {
    return spk_root_of_entry(spk_get_entry(layout, index));
}

static SPK_NOINLINE size_t read_any_roots(const spk_layout *layout, uint32_t site, uint64_t *cursor,
                                          spk_root *out, size_t capacity) {
    spk_map_block block = spk_get_map_block(layout, site);
    uint32_t map = spk_map_number(&block, site);
    size_t count = 0;
    if (map == 0) {
        return 0;
    }
    if (block.form == SPK_MAP_RUNS) {
        uint32_t first = spk_run_end(layout, &block, map - 1);
        uint32_t length = spk_run_end(layout, &block, map) - first;
        uint64_t at = spk_runs_at(layout, &block, spk_map_count(layout, &block, site));
        for (; count < capacity && *cursor < length; ++*cursor) {
            out[count++] = get_root(
                layout, spk_entry(&layout->span, at, first + *cursor, layout->index_width));
        }
        return count;
    }
    uint64_t at = spk_bitmap_at(layout, &block, map);
    uint32_t column;
    while (count < capacity && next_set_bit(&layout->span, at, block.width, cursor, &column)) {
        out[count++] = get_root(layout, spk_column_root(layout, &block, column));
    }
    return count;
}

/* Writes the roots of a one-word bitmap. Returns their end, or null on meeting a wide one. */
SPK_INLINE spk_root *write_tagged_roots(const spk_layout *layout, spk_map_block block,
                                        spk_map_form form, uint64_t bitmap,
                                        spk_root *restrict root) {
    block.form = form;
    for (; bitmap; bitmap &= bitmap - 1, root++) {
        spk_dictionary_code code =
            spk_get_code(layout, spk_column_root(layout, &block, spk_lowest_bit(bitmap)));
        if (SPK_UNLIKELY(code.tag == SPK_WIDE_TAG)) {
            return NULL;
        }
        uint64_t head = spk_head_of(spk_tagged_value(code));
        memset(root, 0, sizeof *root);
        memcpy(&root->place, &head, sizeof head);
    }
    return root;
}

size_t spk_read_roots(const spk_unit *unit, uint32_t site, uint64_t *cursor, spk_root *out,
                      size_t capacity) {
    const spk_layout *layout = spk_layout_of(unit);
    if (SPK_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    if (layout->map_mode != SPK_MAPS_ALL) {
        if (layout->map_mode == SPK_MAPS_SLOTS) {
            return read_slot_roots(layout, site, cursor, out, capacity);
        }
        if (!spk_get_has_map(layout, site)) {
            return 0;
        }
    }
    spk_map_block block = spk_get_map_block(layout, site);
    if (SPK_LIKELY(block.form != SPK_MAP_RUNS && block.width <= SPK_LOAD_BITS &&
                   block.width <= capacity && *cursor == 0)) {
        /* The usual map is one word, and all of it fits. */
        uint32_t map = spk_map_number(&block, site);
        uint64_t bitmap = spk_load(&layout->span, spk_bitmap_at(layout, &block, map)) &
                          spk_mask(block.width) & spk_all_if(map != 0);
        spk_root *end = block.form == SPK_MAP_LISTED
                            ? write_tagged_roots(layout, block, SPK_MAP_LISTED, bitmap, out)
                            : write_tagged_roots(layout, block, SPK_MAP_DIRECT, bitmap, out);
        if (SPK_LIKELY(end)) {
            *cursor = SPK_LOAD_BITS;
            return (size_t)(end - out);
        }
    }
    return read_any_roots(layout, site, cursor, out, capacity);
}
