#include "format/slots.h"

#include "format/dictionary.h"
#include "format/maps.h"
#include "format/pcs.h"
#include "format/rows.h"

_Static_assert((int)SPKI_MOST_SLOTS >= (int)SPKI_LOAD_BITS, "a short map fits");
_Static_assert(SPK_REF % 2 == 0 && SPK_CREF == SPK_REF + 1, "they differ in their lowest bit");

enum { SKETCH_PC_WIDTH = 8, SKETCH_OWN_TAGS = 8, SKETCH_SITE_WIDTH = 16 };

/* The site has a map, in a unit whose maps are in blocks. */
SPKI_INLINE bool read_short_slots(const spki_layout *layout, uint32_t site, spki_slot *restrict out,
                                  spki_slots_read *restrict read) {
    spki_map_block block;
    uint64_t bitmap, seen = 0; /* a bit for each offset, which far offsets share */
    if (!spki_get_short_map(layout, site, &block, &bitmap)) {
        return false;
    }
    spki_slot *slot = out;
    int32_t low = INT32_MAX, high = INT32_MIN;
    const spki_head usual = {{SPK_STACK, SPK_REF, 0, 0}};
    spki_head differences = {.word = 0};
    for (; bitmap; bitmap &= bitmap - 1, slot++) {
        spk_value place;
        uint32_t index = spki_column_root(layout, &block, spki_lowest_bit(bitmap));
        if (SPKI_UNLIKELY(!spki_get_quick_entry(layout, index, &place))) {
            return false;
        }
        uint64_t bit = (uint64_t)1 << place.index / 4 % 64;
        if (SPKI_UNLIKELY(seen & bit)) {
            return false;
        }
        seen |= bit;
        low = SPKI_MIN(low, place.offset);
        high = SPKI_MAX(high, place.offset);
        differences.word |= spki_head_of(place) ^ usual.word;
        slot->offset = (int16_t)place.offset;
        slot->type = place.type;
    }
    *read =
        (spki_slots_read){site, (uint32_t)(slot - out), low, high, differences.fields.type / 2U};
    return differences.fields.kind == 0;
}

static bool has_map_blocks(const spki_layout *layout) {
    return SPKI_FOR_SPEED &&
           (layout->map_mode == SPKI_MAPS_ALL || layout->map_mode == SPKI_MAPS_SOME);
}

bool spki_read_slots(const spk_unit *unit, uint32_t site, spki_slot *out, spki_slots_read *read) {
    const spki_layout *layout = spki_layout_of(unit);
    return has_map_blocks(layout) && site < layout->site_count && spki_get_has_map(layout, site) &&
           read_short_slots(layout, site, out, read);
}

/* ---- Sketches ---- */

SPKI_COLD spki_sketch spki_sketch_of(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    uint32_t frame_size = spk_frame_size(unit);
    /* The maps lie after the other sections that are kept. */
    if (!has_map_blocks(layout) || layout->pc_width != SKETCH_PC_WIDTH || layout->no_pc_count ||
        layout->parts & (SPKI_PART_SITE_DETAILS | SPKI_PART_UNIT_DETAILS) ||
        (layout->maps_at | 2 * (uint64_t)layout->site_count | frame_size) > UINT16_MAX ||
        (layout->bucket_count | layout->site_row_width) > UINT8_MAX) {
        return (spki_sketch){0};
    }
    return (spki_sketch){
        .frame_size = (uint16_t)frame_size,
        .site_count = (uint16_t)layout->site_count,
        .buckets_at = (uint16_t)layout->buckets_at,
        .site_rows_at = (uint16_t)layout->site_rows_at,
        .dictionary_at = (uint16_t)layout->dictionary_at,
        .map_directory_at = (uint16_t)layout->map_directory_at,
        .maps_at = (uint16_t)layout->maps_at,
        .bucket_count = (uint8_t)layout->bucket_count,
        .site_row_width =
            (uint8_t)(layout->map_mode == SPKI_MAPS_SOME ? layout->site_row_width : 0),
        .index_width = (uint8_t)layout->index_width,
        .map_offset_width = (uint8_t)layout->map_offset_width,
        .code_width = (uint8_t)layout->code_width,
        .widths = (uint8_t)(layout->site_width * SKETCH_SITE_WIDTH | layout->tag_width |
                            (layout->own_tag_count ? SKETCH_OWN_TAGS : 0U))};
}

/* Only the fields that these reads use are set, and none of them need be in memory. */
bool spki_read_sketched_slots(const spki_sketch *sketch, const void *blob, size_t size, uint32_t pc,
                              spki_slot *out, spki_slots_read *read) {
    if (!SPKI_FOR_SPEED || pc >> SKETCH_PC_WIDTH >= sketch->bucket_count ||
        size < sizeof(uint64_t)) {
        return false;
    }
    /* Each load below waits for the one before, so their lines are asked for together. */
    const uint8_t *bytes = blob;
    SPKI_PREFETCH(bytes + sketch->buckets_at / 8);
    SPKI_PREFETCH(bytes + sketch->dictionary_at / 8);
    SPKI_PREFETCH(bytes + sketch->map_directory_at / 8);
    SPKI_PREFETCH(bytes + sketch->maps_at / 8);
    spki_layout layout;
    layout.span = spki_span_of(blob, size);
    layout.size = (uint32_t)size;
    layout.site_count = sketch->site_count;
    layout.no_pc_count = 0;
    layout.site_width = sketch->widths / SKETCH_SITE_WIDTH;
    layout.bucket_count = sketch->bucket_count;
    layout.buckets_at = sketch->buckets_at;
    layout.pcs_at = (uint64_t)(size - sketch->site_count) * SKETCH_PC_WIDTH;
    spki_pc_bucket bucket = spki_inline_bucket(&layout, pc >> SKETCH_PC_WIDTH);
    uint32_t site;
    if (!spki_find_by_vector(&layout, bucket, pc, &site)) {
        for (site = bucket.first;
             site < bucket.end && spki_column_field(&layout.span, layout.pcs_at, site,
                                                    SKETCH_PC_WIDTH) != (uint8_t)pc;) {
            site++;
        }
    }
    layout.map_mode = sketch->site_row_width ? SPKI_MAPS_SOME : SPKI_MAPS_ALL;
    layout.site_rows_at = sketch->site_rows_at;
    layout.site_row_width = sketch->site_row_width;
    if (site >= bucket.end || !spki_get_has_map(&layout, site)) {
        return false;
    }
    layout.index_width = sketch->index_width;
    layout.map_offset_width = sketch->map_offset_width;
    layout.map_entry_width = spki_map_entry_width(&layout);
    layout.map_directory_at = sketch->map_directory_at;
    layout.maps_at = sketch->maps_at;
    layout.dictionary_at = sketch->dictionary_at;
    layout.code_width = sketch->code_width;
    layout.code_mask = spki_mask(sketch->code_width);
    layout.tag_width = sketch->widths % SKETCH_OWN_TAGS;
    layout.tag_mask = spki_mask(layout.tag_width);
    layout.tags = sketch->widths & SKETCH_OWN_TAGS ? layout.span.bytes + 1 : spki_standard_tags;
    return read_short_slots(&layout, site, out, read);
}
