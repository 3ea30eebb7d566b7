/* Section 5: lists, monitors and annexes. */
#include "format/plain_blob.h"

typedef struct list_head {
    uint64_t monitors, base; /* offsets, or 0 */
    bool has_gaps;
    uint32_t index_width, own_count;
} list_head;

static plain_cursor begin_group(plain_blob *blob, uint64_t offset) {
    plain_require(blob, offset >= 1 && offset <= blob->header.stream_size,
                  "a group begins in the stream");
    return (plain_cursor){blob, blob->stream_start + 8 * (offset - 1)};
}

static void end_group(plain_cursor *in, uint64_t offset) {
    plain_blob *blob = in->blob;
    plain_padding(in, blob->stream_start);
    uint64_t end = (in->bit - blob->stream_start) / 8;
    plain_require(blob, end <= blob->header.stream_size, "a group ends in the stream");
    for (uint64_t byte = offset - 1; byte < end; byte++) {
        uint32_t *owner = &blob->group_of_byte[byte];
        plain_require(blob, *owner == 0 || *owner == offset, "groups do not overlap");
        *owner = (uint32_t)offset;
    }
}

static spk_value entry_value(plain_blob *blob, uint64_t index) {
    spk_root entry = plain_entry(blob, index);
    plain_require(blob, entry.kind == SPK_ROOT_PLAIN, "a group names values alone");
    return entry.place;
}

static spk_value dead_or_entry_value(plain_blob *blob, uint64_t index) {
    return index == 0 ? spk_dead() : entry_value(blob, index - 1);
}

/* ---- Lists ---- */

static list_head read_head(plain_cursor *in) {
    list_head head = {0};
    uint32_t first = plain_field(in, 3);
    plain_meet(in->blob, first == 7 ? FORM_LONG_HEAD : FORM_SHORT_HEAD, true);
    if (first != 7) {
        head.own_count = first;
        head.index_width = plain_field(in, 3) + 1;
        return head;
    }
    head.monitors = plain_bit(in) ? plain_scaled(in, 7) : 0;
    head.base = plain_bit(in) ? plain_scaled(in, 7) : 0;
    head.has_gaps = plain_bit(in);
    head.index_width = (uint32_t)plain_scaled(in, 3) + 1;
    head.own_count = (uint32_t)plain_number(in);
    return head;
}

static spk_value read_slot(plain_cursor *in, const list_head *head) {
    uint32_t index = plain_field(in, head->index_width);
    return head->base ? dead_or_entry_value(in->blob, index) : entry_value(in->blob, index);
}

static void read_bitmap_body(plain_cursor *in, const list_head *head, model_list list) {
    plain_cursor bitmap = *in;
    in->bit += list.count;
    for (uint32_t slot = 0; slot < list.count; slot++) {
        if (plain_bit(&bitmap)) {
            list.values[slot] = read_slot(in, head);
        }
    }
    plain_meet(in->blob, head->base ? FORM_BITMAP_PATCH : FORM_BITMAP, true);
}

static void read_gaps_body(plain_cursor *in, const list_head *head, model_list list) {
    uint64_t count = plain_number(in);
    uint32_t g = plain_width(list.count / (count + 1) / 2);
    uint64_t slot = 0;
    for (uint64_t i = 0; i < count; i++) {
        slot += plain_scaled(in, g);
        plain_require(in->blob, slot < list.count, "gaps stay inside the list");
        list.values[slot++] = read_slot(in, head);
    }
    plain_meet(in->blob, head->base ? FORM_GAPS_PATCH : FORM_GAPS, true);
}

/* Reads a body over a copy of `start`, cut or filled with dead values. */
static model_list read_body(plain_cursor *in, const list_head *head, uint32_t local_count,
                            model_list start) {
    model_list list = {.count = local_count + head->own_count};
    list.values = model_allocate(in->blob->unit, list.count, sizeof *list.values);
    for (uint32_t slot = 0; slot < list.count && slot < start.count; slot++) {
        list.values[slot] = start.values[slot];
    }
    if (head->has_gaps) {
        read_gaps_body(in, head, list);
    } else {
        read_bitmap_body(in, head, list);
    }
    return list;
}

static model_list read_base(plain_blob *blob, uint64_t offset, uint32_t local_count) {
    plain_cursor in = begin_group(blob, offset);
    list_head head = read_head(&in);
    plain_require(blob, head.base == 0, "a base has no base");
    plain_meet(blob, FORM_BASE_WITH_MONITORS, head.monitors != 0);
    model_list list = read_body(&in, &head, local_count, (model_list){0});
    end_group(&in, offset);
    return list;
}

/* `*monitors` gets the offset of the list's monitors, or 0. */
static model_list read_list(plain_blob *blob, uint64_t offset, uint32_t local_count,
                            uint64_t *monitors) {
    *monitors = 0;
    if (offset == 0) {
        return (model_list){model_allocate(blob->unit, local_count, sizeof(spk_value)),
                            local_count};
    }
    plain_cursor in = begin_group(blob, offset);
    list_head head = read_head(&in);
    model_list base = head.base ? read_base(blob, head.base, local_count) : (model_list){0};
    model_list list = read_body(&in, &head, local_count, base);
    end_group(&in, offset);
    plain_meet(blob, FORM_PATCH_THAT_CUTS, head.base && list.count < base.count);
    plain_meet(blob, FORM_PATCH_THAT_FILLS, head.base && list.count > base.count);
    *monitors = head.monitors;
    return list;
}

/* ---- Frames ---- */

static void read_monitors(plain_blob *blob, uint64_t offset, model_frame *frame) {
    plain_cursor in = begin_group(blob, offset);
    frame->monitor_count = (uint32_t)plain_number(&in);
    frame->monitors = model_allocate(blob->unit, frame->monitor_count, sizeof *frame->monitors);
    for (uint32_t i = 0; i < frame->monitor_count; i++) {
        frame->monitors[i].owner = dead_or_entry_value(blob, plain_scaled(&in, 3));
        frame->monitors[i].lock = dead_or_entry_value(blob, plain_scaled(&in, 3));
        frame->monitors[i].eliminated = plain_bit(&in);
    }
    end_group(&in, offset);
    plain_meet(blob, FORM_MONITORS, true);
}

void plain_read_frame_group(plain_blob *blob, uint32_t offset, uint32_t local_count,
                            model_frame *frame) {
    uint64_t monitors;
    model_list list = read_list(blob, offset, local_count, &monitors);
    frame->locals = (model_list){list.values, local_count};
    frame->stack = (model_list){list.values + local_count, list.count - local_count};
    if (monitors != 0) {
        read_monitors(blob, monitors, frame);
    }
}

/* ---- Annexes ---- */

static model_list read_list_of_no_frame(plain_blob *blob, uint64_t offset) {
    uint64_t monitors;
    model_list list = read_list(blob, offset, 0, &monitors);
    plain_require(blob, monitors == 0, "only a frame's list has monitors");
    return list;
}

static void require_known_op(plain_blob *blob, const model_node *node) {
    plain_require(blob, node->op <= (blob->header.has_new_kinds ? 4 : 2) || node->op >= 16,
                  "a node has an op that the blob may have");
    plain_require(blob,
                  node->op != 3 || (node->args.count != 0 &&
                                    (node->tag < 16 || (node->tag >= 32 && node->tag < 256))),
                  "typed pieces have a type and an arg");
    plain_require(blob, node->op != 4 || node->args.count % 2 == 1,
                  "a keyed object has an odd count of args");
    plain_meet(blob, FORM_TYPED_PIECES, node->op == 3);
    plain_meet(blob, FORM_KEYED_OBJECT, node->op == 4);
}

static void read_nodes(plain_cursor *in, model_site *site) {
    uint32_t op_width = (uint32_t)plain_number(in);
    uint32_t tag_width = (uint32_t)plain_number(in);
    uint32_t args_width = plain_field(in, 5) + 1;
    site->nodes = model_allocate(in->blob->unit, site->node_count, sizeof *site->nodes);
    for (uint32_t i = 0; i < site->node_count; i++) {
        site->nodes[i].op = plain_field(in, op_width);
        site->nodes[i].tag = plain_field(in, tag_width);
        site->nodes[i].args = read_list_of_no_frame(in->blob, plain_field(in, args_width));
        require_known_op(in->blob, &site->nodes[i]);
    }
    plain_meet(in->blob, FORM_NODES, true);
}

void plain_read_annex(plain_blob *blob, uint32_t offset, model_site *site) {
    if (offset == 0) {
        return;
    }
    plain_cursor in = begin_group(blob, offset);
    site->extra = read_list_of_no_frame(blob, plain_number(&in));
    site->node_count = (uint32_t)plain_number(&in);
    if (site->node_count != 0) {
        read_nodes(&in, site);
    }
    end_group(&in, offset);
    plain_meet(blob, FORM_ANNEX, true);
}
