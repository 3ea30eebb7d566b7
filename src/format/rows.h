/* The two tables of fixed-width rows, sites and calls, and the list of site flags. */
#ifndef SPK_FORMAT_ROWS_H
#define SPK_FORMAT_ROWS_H

#include "format/draft.h"

/* Its one pass over the sites also counts the entries of the sparse columns. */
void spk_plan_rows(const spk_draft *draft, spk_layout *layout);
void spk_put_rows(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout);

/* `depths` has room for each call. */
const char *spk_check_rows(const spk_layout *layout, uint16_t *depths);

/* Nearly always a row fits in one load. The hot reads are compiled once for each case. */
typedef enum spk_row_size { SPK_NARROW_ROWS, SPK_ANY_ROWS } spk_row_size;

typedef struct spk_row_reader {
    spk_row_size size;
    uint64_t word;
    spk_bit_reader fields;
} spk_row_reader;

SPK_INLINE spk_row_reader spk_open_row(const spk_layout *layout, uint64_t at, spk_row_size size) {
    uint64_t word = size == SPK_NARROW_ROWS ? spk_load(&layout->span, at) : 0;
    return (spk_row_reader){size, word, spk_reader_at(&layout->span, at)};
}

SPK_INLINE uint32_t spk_next_column(spk_row_reader *row, unsigned width) {
    return row->size == SPK_NARROW_ROWS ? spk_shift_out(&row->word, width)
                                        : spk_get(&row->fields, width);
}

typedef struct spk_site_row {
    uint32_t call; /* call_count if the site has no frames */
    uint32_t position;
    uint32_t flags_index; /* 0 for flags of 0, else from 1 into the list */
} spk_site_row;

SPK_INLINE uint64_t spk_site_row_at(const spk_layout *layout, uint64_t site) {
    return layout->site_rows_at + site * layout->site_row_width;
}

SPK_INLINE spk_site_row spk_get_site_row(const spk_layout *layout, uint32_t site,
                                         spk_row_size size) {
    spk_row_reader row = spk_open_row(layout, spk_site_row_at(layout, site), size);
    spk_site_row result;
    result.call = spk_next_column(&row, layout->call_width);
    result.position = spk_next_column(&row, layout->position_width);
    result.flags_index = spk_next_column(&row, layout->flags_index_width);
    return result;
}

/* With SPK_MAPS_SOME, a site's row ends with one more bit. */
SPK_INLINE bool spk_get_has_map(const spk_layout *layout, uint32_t site) {
    if (layout->map_mode == SPK_MAPS_SOME) {
        return spk_load(&layout->span, spk_site_row_at(layout, (uint64_t)site + 1) - 1) & 1;
    }
    return layout->map_mode != SPK_MAPS_NONE;
}

/* The caller is stored as one more than its index, which makes SPK_NO_CALL 0. */
SPK_INLINE spk_draft_call spk_get_call(const spk_layout *layout, uint64_t call, spk_row_size size) {
    spk_row_reader row =
        spk_open_row(layout, layout->calls_at + call * layout->call_row_width, size);
    spk_draft_call result;
    result.caller = spk_next_column(&row, layout->call_width) - 1;
    result.method = spk_next_column(&row, layout->method_width);
    result.caller_position = spk_next_column(&row, layout->position_width);
    result.caller_group = spk_next_column(&row, layout->offset_width);
    result.local_count = spk_next_column(&row, layout->local_count_width);
    result.flags = spk_next_column(&row, layout->frame_flags_width);
    return result;
}

#endif
