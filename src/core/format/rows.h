/* The two tables of fixed-width rows, sites and calls, and the list of site flags. */
#ifndef SPKI_FORMAT_ROWS_H
#define SPKI_FORMAT_ROWS_H

#include "format/draft.h"

/* Its one pass over the sites also counts the entries of the sparse columns. */
void spki_plan_rows(const spki_draft *draft, spki_layout *layout);
void spki_put_rows(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout);

/* `depths` has room for each call. */
const char *spki_check_rows(const spki_layout *layout, uint16_t *depths);

/* Nearly always a row fits in one load. The hot reads are compiled once for each case. */
typedef enum spki_row_size { SPKI_NARROW_ROWS, SPKI_ANY_ROWS } spki_row_size;

typedef struct spki_row_reader {
    spki_row_size size;
    uint64_t word;
    spki_bit_reader fields;
} spki_row_reader;

SPKI_INLINE spki_row_reader spki_open_row(const spki_layout *layout, uint64_t at,
                                          spki_row_size size) {
    uint64_t word = size == SPKI_NARROW_ROWS ? spki_load(&layout->span, at) : 0;
    return (spki_row_reader){size, word, spki_reader_at(&layout->span, at)};
}

SPKI_INLINE uint32_t spki_next_column(spki_row_reader *row, unsigned width) {
    return row->size == SPKI_NARROW_ROWS ? spki_shift_out(&row->word, width)
                                         : spki_get(&row->fields, width);
}

typedef struct spki_site_row {
    uint32_t call; /* call_count if the site has no frames */
    uint32_t position;
    uint32_t flags_index; /* 0 for flags of 0, else from 1 into the list */
} spki_site_row;

SPKI_INLINE uint64_t spki_site_row_at(const spki_layout *layout, uint64_t site) {
    return layout->site_rows_at + site * layout->site_row_width;
}

SPKI_INLINE spki_site_row spki_get_site_row(const spki_layout *layout, uint32_t site,
                                            spki_row_size size) {
    spki_row_reader row = spki_open_row(layout, spki_site_row_at(layout, site), size);
    spki_site_row result;
    result.call = spki_next_column(&row, layout->call_width);
    result.position = spki_next_column(&row, layout->position_width);
    result.flags_index = spki_next_column(&row, layout->flags_index_width);
    return result;
}

/* With SPKI_MAPS_SOME, a site's row ends with one more bit. */
SPKI_INLINE bool spki_get_has_map(const spki_layout *layout, uint32_t site) {
    if (layout->map_mode == SPKI_MAPS_SOME) {
        return spki_load(&layout->span, spki_site_row_at(layout, (uint64_t)site + 1) - 1) & 1;
    }
    return layout->map_mode != SPKI_MAPS_NONE;
}

/* The caller is stored as one more than its index, which makes SPKI_NO_CALL 0. */
SPKI_INLINE spki_draft_call spki_get_call(const spki_layout *layout, uint64_t call,
                                          spki_row_size size) {
    spki_row_reader row =
        spki_open_row(layout, layout->calls_at + call * layout->call_row_width, size);
    spki_draft_call result;
    result.caller = spki_next_column(&row, layout->call_width) - 1;
    result.method = spki_next_column(&row, layout->method_width);
    result.caller_position = spki_next_column(&row, layout->position_width);
    result.caller_group = spki_next_column(&row, layout->offset_width);
    result.local_count = spki_next_column(&row, layout->local_count_width);
    result.flags = spki_next_column(&row, layout->frame_flags_width);
    return result;
}

#endif
