/* A site's flags, its inline chain, its frames and its nodes. */
#include "format/annex.h"
#include "format/rows.h"
#include "format/sparse_column.h"

uint32_t spk_site_flags(const spk_unit *unit, uint32_t site) {
    const spk_layout *layout = spk_layout_of(unit);
    if (site >= layout->site_count) {
        return 0;
    }
    uint32_t index = spk_get_site_row(layout, site, SPK_ANY_ROWS).flags_index;
    uint64_t after = layout->flags_at + (uint64_t)index * layout->flags_width;
    return spk_field(&layout->span, after - layout->flags_width, layout->flags_width) &
           (uint32_t)spk_all_if(index != 0);
}

/* ---- The chain ---- */

static SPK_NOINLINE size_t count_frames(const spk_layout *layout, uint32_t call, size_t count) {
    for (; call != SPK_NO_CALL; call = spk_get_call(layout, call, SPK_ANY_ROWS).caller) {
        count++;
    }
    return count;
}

SPK_INLINE size_t walk_chain(const spk_layout *layout, uint32_t site, spk_call *restrict out,
                             size_t capacity, spk_row_size size) {
    spk_site_row row = spk_get_site_row(layout, site, size);
    if (SPK_UNLIKELY(row.call >= layout->call_count)) {
        return 0;
    }
    uint32_t next = row.call;
    uint32_t position = row.position;
    size_t count = 0;
    do {
        if (SPK_UNLIKELY(count == capacity)) {
            return count_frames(layout, next, count);
        }
        spk_draft_call call = spk_get_call(layout, next, size);
        out[count++] = (spk_call){call.method, spk_host_position(position)};
        next = call.caller;
        position = call.caller_position;
    } while (next != SPK_NO_CALL);
    return count;
}

static SPK_NOINLINE size_t walk_wide_chain(const spk_layout *layout, uint32_t site, spk_call *out,
                                           size_t capacity) {
    return walk_chain(layout, site, out, capacity, SPK_ANY_ROWS);
}

size_t spk_read_chain(const spk_unit *unit, uint32_t site, spk_call *out, size_t capacity) {
    const spk_layout *layout = spk_layout_of(unit);
    if (SPK_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    return SPK_LIKELY(layout->has_narrow_rows)
               ? walk_chain(layout, site, out, capacity, SPK_NARROW_ROWS)
               : walk_wide_chain(layout, site, out, capacity);
}

/* ---- Frames ---- */

static SPK_NOINLINE void get_any_lists(const spk_layout *layout, uint32_t group, spk_frame *frame) {
    uint32_t monitors = spk_get_any_list(layout, group, frame->local_count, &frame->values);
    if (monitors) {
        spk_bit_reader reader = spk_reader_at(&layout->span, spk_group_at(layout, monitors));
        uint32_t count = spk_get_monitor_count(&reader);
        frame->monitors = spk_public_list((spk_list_handle){count, (uint32_t)reader.at, 0, 1});
    }
}

SPK_INLINE size_t walk_frames(const spk_layout *layout, uint32_t site, spk_frame *restrict out,
                              size_t capacity, spk_row_size size) {
    spk_site_row row = spk_get_site_row(layout, site, size);
    if (SPK_UNLIKELY(row.call >= layout->call_count)) {
        return 0;
    }
    uint32_t next = row.call;
    uint32_t position = row.position;
    uint32_t group = spk_get_sparse_offset(layout, &layout->frame_groups, site);
    size_t count = 0;
    do {
        if (SPK_UNLIKELY(count == capacity)) {
            return count_frames(layout, next, count);
        }
        spk_draft_call call = spk_get_call(layout, next, size);
        spk_frame *frame = &out[count++];
        frame->method = call.method;
        frame->position = spk_host_position(position);
        frame->flags = call.flags;
        frame->local_count = call.local_count;
        frame->monitors = (spk_list){0};
        if (!spk_get_usual_list(layout, group, call.local_count, &frame->values)) {
            get_any_lists(layout, group, frame);
        }
        next = call.caller;
        position = call.caller_position;
        group = call.caller_group;
    } while (next != SPK_NO_CALL);
    return count;
}

static SPK_NOINLINE size_t walk_wide_frames(const spk_layout *layout, uint32_t site, spk_frame *out,
                                            size_t capacity) {
    return walk_frames(layout, site, out, capacity, SPK_ANY_ROWS);
}

size_t spk_read_frames(const spk_unit *unit, uint32_t site, spk_frame *out, size_t capacity) {
    const spk_layout *layout = spk_layout_of(unit);
    if (SPK_UNLIKELY(site >= layout->site_count)) {
        return 0;
    }
    return SPK_LIKELY(layout->has_narrow_rows)
               ? walk_frames(layout, site, out, capacity, SPK_NARROW_ROWS)
               : walk_wide_frames(layout, site, out, capacity);
}

/* ---- The annex ---- */

static spk_annex get_site_annex(const spk_layout *layout, uint32_t site) {
    uint32_t offset =
        site < layout->site_count ? spk_get_sparse_offset(layout, &layout->annexes, site) : 0;
    if (offset == 0) {
        return (spk_annex){0};
    }
    spk_bit_reader reader = spk_reader_at(&layout->span, spk_group_at(layout, offset));
    return spk_get_annex(&reader);
}

spk_list spk_site_extra(const spk_unit *unit, uint32_t site) {
    const spk_layout *layout = spk_layout_of(unit);
    spk_list extra = {0};
    if (layout->annexes.count) {
        spk_get_any_list(layout, get_site_annex(layout, site).extra, 0, &extra);
    }
    return extra;
}

uint32_t spk_node_count(const spk_unit *unit, uint32_t site) {
    const spk_layout *layout = spk_layout_of(unit);
    return layout->annexes.count ? get_site_annex(layout, site).node_count : 0;
}

bool spk_read_node(const spk_unit *unit, uint32_t site, uint32_t index, spk_node *out) {
    const spk_layout *layout = spk_layout_of(unit);
    spk_annex annex = get_site_annex(layout, site);
    if (index >= annex.node_count) {
        return false;
    }
    spk_draft_node node = spk_get_node(&layout->span, &annex, index);
    out->op = node.op;
    out->tag = node.tag;
    spk_get_any_list(layout, node.args, 0, &out->args);
    return true;
}
