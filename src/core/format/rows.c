#include "format/rows.h"

void spki_plan_rows(const spki_draft *draft, spki_layout *layout) {
    /* The OR of some numbers is as wide as the largest. */
    uint32_t positions = 0;
    uint32_t methods = 0;
    uint32_t local_counts = 0;
    uint32_t frame_flags = 0;
    uint32_t site_flags = 0;
    uint32_t frameless_count = 0;
    uint32_t map_count = 0;
    uint32_t group_count = 0;
    uint32_t annex_count = 0;
    for (size_t i = 0; i < draft->sites.count; i++) {
        const spki_draft_site *site = &draft->sites.items[i];
        positions |= site->position;
        frameless_count += site->call == SPKI_NO_CALL;
        map_count += site->has_map;
        group_count += site->frame_group != 0;
        annex_count += site->annex != 0;
    }
    for (size_t i = 0; i < draft->calls.count; i++) {
        const spki_draft_call *call = &draft->calls.items[i];
        positions |= call->caller_position;
        methods |= call->method;
        local_counts |= call->local_count;
        frame_flags |= call->flags;
    }
    for (size_t i = 0; i < draft->flags.count; i++) {
        site_flags |= draft->flags.items[i];
    }
    layout->frame_groups.count = group_count;
    layout->annexes.count = annex_count;
    layout->call_count = (uint32_t)draft->calls.count;
    layout->flags_count = (uint32_t)draft->flags.count;
    layout->position_width = spki_header_width(positions);
    layout->method_width = spki_header_width(methods);
    layout->local_count_width = spki_header_width(local_counts);
    layout->frame_flags_width = spki_header_width(frame_flags);
    layout->flags_width = spki_header_width(site_flags);
    layout->has_frameless_site = frameless_count != 0 && layout->call_count != 0;
    layout->map_mode = map_count == layout->site_count ? SPKI_MAPS_ALL
                       : map_count == 0                ? SPKI_MAPS_NONE
                                                       : SPKI_MAPS_SOME;
}

/* A narrow row is gathered in a word and stored once. */
typedef struct row_writer {
    spki_row_size size;
    spki_bit_writer *out;
    uint64_t word;
    unsigned width;
} row_writer;

SPKI_INLINE void put_column(row_writer *row, uint32_t field, unsigned width) {
    if (row->size == SPKI_NARROW_ROWS) {
        row->word |= (uint64_t)field << row->width;
        row->width += width;
    } else {
        spki_put(row->out, field, width);
    }
}

SPKI_INLINE void end_row(row_writer *row) {
    spki_put(row->out, row->word, row->width);
}

SPKI_INLINE void put_rows(spki_bit_writer *writer, const spki_draft *draft,
                          const spki_layout *layout, spki_row_size size) {
    /* Copies, since a store of bytes could alias the originals and force a reload of each. */
    const spki_layout widths = *layout;
    const spki_draft_site *sites = draft->sites.items;
    const spki_draft_call *calls = draft->calls.items;
    spki_bit_writer out = *writer;
    unsigned map_bit = widths.map_mode == SPKI_MAPS_SOME;
    for (size_t i = 0; i < widths.site_count; i++) {
        const spki_draft_site *site = &sites[i];
        row_writer row = {size, &out, 0, 0};
        put_column(&row, SPKI_MIN(site->call, widths.call_count), widths.call_width);
        put_column(&row, site->position, widths.position_width);
        put_column(&row, site->flags, widths.flags_index_width);
        put_column(&row, site->has_map & map_bit, map_bit);
        end_row(&row);
    }
    for (size_t i = 0; i < widths.call_count; i++) {
        const spki_draft_call *call = &calls[i];
        row_writer row = {size, &out, 0, 0};
        put_column(&row, call->caller + 1, widths.call_width);
        put_column(&row, call->method, widths.method_width);
        put_column(&row, call->caller_position, widths.position_width);
        put_column(&row, call->caller_group, widths.offset_width);
        put_column(&row, call->local_count, widths.local_count_width);
        put_column(&row, call->flags, widths.frame_flags_width);
        end_row(&row);
    }
    for (size_t i = 0; i < widths.flags_count; i++) {
        spki_put(&out, draft->flags.items[i], widths.flags_width);
    }
    *writer = out;
}

void spki_put_rows(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout) {
    if (layout->has_narrow_rows) {
        put_rows(writer, draft, layout, SPKI_NARROW_ROWS);
    } else {
        put_rows(writer, draft, layout, SPKI_ANY_ROWS);
    }
}

const char *spki_check_rows(const spki_layout *layout, uint16_t *depths) {
    for (uint32_t i = 0; i < layout->call_count; i++) {
        spki_draft_call call = spki_get_call(layout, i, SPKI_ANY_ROWS);
        if (call.caller != SPKI_NO_CALL && call.caller >= i) {
            return "a call comes before its caller";
        }
        depths[i] = (uint16_t)(call.caller == SPKI_NO_CALL ? 1 : depths[call.caller] + 1);
        if (depths[i] > SPK_MAX_FRAMES) {
            return "a site has too many frames";
        }
        if (call.local_count > SPK_MAX_VALUES) {
            return "a frame has too many locals";
        }
    }
    /* Rows of no width are all alike, and a small blob can claim millions of them. */
    for (uint32_t i = 0; layout->site_row_width != 0 && i < layout->site_count; i++) {
        spki_site_row row = spki_get_site_row(layout, i, SPKI_ANY_ROWS);
        if (row.call > layout->call_count) {
            return "a site names a call that does not exist";
        }
        if (row.flags_index > layout->flags_count) {
            return "a site names flags that do not exist";
        }
    }
    return NULL;
}
