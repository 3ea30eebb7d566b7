/* A site's flags, its inline chain, its frames and its nodes. */
#include "format/annex.h"
#include "format/rows.h"
#include "format/sparse_column.h"

uint32_t spk_site_flags(const spk_unit *unit, uint32_t site) {
    const spki_layout *layout = spki_layout_of(unit);
    if (site >= layout->site_count) {
        return 0;
    }
    uint32_t index = spki_get_site_row(layout, site, SPKI_ANY_ROWS).flags_index;
    uint64_t after = layout->flags_at + (uint64_t)index * layout->flags_width;
    return spki_field(&layout->span, after - layout->flags_width, layout->flags_width) &
           (uint32_t)spki_all_if(index != 0);
}

/* ---- The chain ---- */

static SPKI_NOINLINE size_t count_frames(const spki_layout *layout, uint32_t call, size_t count) {
    for (; call != SPKI_NO_CALL; call = spki_get_call(layout, call, SPKI_ANY_ROWS).caller) {
        count++;
    }
    return count;
}

SPKI_INLINE size_t walk_chain(const spki_layout *layout, uint32_t site, spk_call *restrict out,
                              size_t capacity, spki_row_size size) {
    spki_site_row row = spki_get_site_row(layout, site, size);
    if (SPKI_UNLIKELY(row.call >= layout->call_count)) {
        return 0;
    }
    uint32_t next = row.call;
    uint32_t position = row.position;
    size_t count = 0;
    do {
        if (SPKI_UNLIKELY(count == capacity)) {
            return count_frames(layout, next, count);
        }
        spki_draft_call call = spki_get_call(layout, next, size);
        out[count++] = (spk_call){call.method, spki_host_position(position)};
        next = call.caller;
        position = call.caller_position;
    } while (next != SPKI_NO_CALL);
    return count;
}

static SPKI_NOINLINE size_t walk_wide_chain(const spki_layout *layout, uint32_t site, spk_call *out,
                                            size_t capacity) {
    return walk_chain(layout, site, out, capacity, SPKI_ANY_ROWS);
}

size_t spk_read_chain(const spk_unit *unit, uint32_t site, spk_call *out, size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    if (SPKI_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    return SPKI_LIKELY(layout->has_narrow_rows)
               ? walk_chain(layout, site, out, capacity, SPKI_NARROW_ROWS)
               : walk_wide_chain(layout, site, out, capacity);
}

/* ---- Frames ---- */

static SPKI_NOINLINE void get_any_lists(const spki_layout *layout, uint32_t group,
                                        spk_frame *frame) {
    uint32_t monitors = spki_get_any_list(layout, group, frame->local_count, &frame->values);
    if (monitors) {
        spki_bit_reader reader = spki_reader_at(&layout->span, spki_group_at(layout, monitors));
        uint32_t count = spki_get_monitor_count(&reader);
        frame->monitors = spki_public_list((spki_list_handle){count, (uint32_t)reader.at, 0, 1});
    }
}

SPKI_INLINE size_t walk_frames(const spki_layout *layout, uint32_t site, spk_frame *restrict out,
                               size_t capacity, spki_row_size size) {
    spki_site_row row = spki_get_site_row(layout, site, size);
    if (SPKI_UNLIKELY(row.call >= layout->call_count)) {
        return 0;
    }
    uint32_t next = row.call;
    uint32_t position = row.position;
    uint32_t group = spki_get_sparse_offset(layout, &layout->frame_groups, site);
    size_t count = 0;
    do {
        if (SPKI_UNLIKELY(count == capacity)) {
            return count_frames(layout, next, count);
        }
        spki_draft_call call = spki_get_call(layout, next, size);
        spk_frame *frame = &out[count++];
        frame->method = call.method;
        frame->position = spki_host_position(position);
        frame->flags = call.flags;
        frame->local_count = call.local_count;
        frame->monitors = (spk_list){0};
        if (!spki_get_usual_list(layout, group, call.local_count, &frame->values)) {
            get_any_lists(layout, group, frame);
        }
        next = call.caller;
        position = call.caller_position;
        group = call.caller_group;
    } while (next != SPKI_NO_CALL);
    return count;
}

static SPKI_NOINLINE size_t walk_wide_frames(const spki_layout *layout, uint32_t site,
                                             spk_frame *out, size_t capacity) {
    return walk_frames(layout, site, out, capacity, SPKI_ANY_ROWS);
}

size_t spk_read_frames(const spk_unit *unit, uint32_t site, spk_frame *out, size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    if (SPKI_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    return SPKI_LIKELY(layout->has_narrow_rows)
               ? walk_frames(layout, site, out, capacity, SPKI_NARROW_ROWS)
               : walk_wide_frames(layout, site, out, capacity);
}

/* ---- The annex ---- */

static spki_annex get_site_annex(const spki_layout *layout, uint32_t site) {
    uint32_t offset =
        site < layout->site_count ? spki_get_sparse_offset(layout, &layout->annexes, site) : 0;
    if (offset == 0) {
        return (spki_annex){0};
    }
    spki_bit_reader reader = spki_reader_at(&layout->span, spki_group_at(layout, offset));
    return spki_get_annex(&reader);
}

spk_list spk_site_extra(const spk_unit *unit, uint32_t site) {
    const spki_layout *layout = spki_layout_of(unit);
    spk_list extra = {0};
    if (layout->annexes.count) {
        spki_get_any_list(layout, get_site_annex(layout, site).extra, 0, &extra);
    }
    return extra;
}

uint32_t spk_node_count(const spk_unit *unit, uint32_t site) {
    const spki_layout *layout = spki_layout_of(unit);
    return layout->annexes.count ? get_site_annex(layout, site).node_count : 0;
}

bool spk_read_node(const spk_unit *unit, uint32_t site, uint32_t index, spk_node *out) {
    const spki_layout *layout = spki_layout_of(unit);
    spki_annex annex = get_site_annex(layout, site);
    if (index >= annex.node_count) {
        return false;
    }
    spki_draft_node node = spki_get_node(&layout->span, &annex, index);
    out->op = node.op;
    out->tag = node.tag;
    spki_get_any_list(layout, node.args, 0, &out->args);
    return true;
}
