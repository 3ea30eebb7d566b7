#include "format/annex.h"

enum { MONITOR_INDEX_ORDER = 3, MOST_ANNEX_HEAD_BITS = 512, MOST_NODE_BITS = 72 };

void spk_write_monitors(spk_stream *stream, const spk_draft_monitor *monitors, size_t count) {
    spk_bit_writer writer;
    if (!spk_stream_begin(stream, (2 * (uint64_t)count + 1) * (SPK_NUMBER_BITS + 1), &writer)) {
        return;
    }
    spk_put_number(&writer, count);
    for (size_t i = 0; i < count; i++) {
        spk_put_scaled(&writer, monitors[i].owner, MONITOR_INDEX_ORDER);
        spk_put_scaled(&writer, monitors[i].lock, MONITOR_INDEX_ORDER);
        spk_put(&writer, monitors[i].eliminated, 1);
    }
    spk_stream_end(stream, &writer);
}

uint32_t spk_get_monitor_count(spk_bit_reader *reader) {
    return (uint32_t)spk_get_number64(reader, SPK_MAX_VALUES);
}

spk_draft_monitor spk_get_monitor(spk_bit_reader *reader) {
    spk_draft_monitor monitor;
    monitor.owner = spk_get_scaled(reader, MONITOR_INDEX_ORDER);
    monitor.lock = spk_get_scaled(reader, MONITOR_INDEX_ORDER);
    monitor.eliminated = spk_get(reader, 1);
    return monitor;
}

void spk_write_annex(spk_stream *stream, uint32_t extra, const spk_draft_node *nodes,
                     size_t count) {
    spk_bit_writer writer;
    if (!spk_stream_begin(stream, MOST_ANNEX_HEAD_BITS + (uint64_t)count * MOST_NODE_BITS,
                          &writer)) {
        return;
    }
    spk_put_number(&writer, extra);
    spk_put_number(&writer, count);
    /* A row is never empty, so that a few bytes cannot claim a great many nodes. */
    spk_draft_node all = {0, 0, 1};
    for (size_t i = 0; i < count; i++) {
        all.op |= nodes[i].op;
        all.tag |= nodes[i].tag;
        all.args |= nodes[i].args;
    }
    if (count) {
        spk_put_number(&writer, spk_width(all.op));
        spk_put_number(&writer, spk_width(all.tag));
        spk_put(&writer, spk_width(all.args) - 1, 5);
    }
    for (size_t i = 0; i < count; i++) {
        spk_put(&writer, nodes[i].op, spk_width(all.op));
        spk_put(&writer, nodes[i].tag, spk_width(all.tag));
        spk_put(&writer, nodes[i].args, spk_width(all.args));
    }
    spk_stream_end(stream, &writer);
}

static uint64_t node_row_at(const spk_annex *annex, uint64_t index) {
    return annex->nodes_at + index * (annex->op_width + annex->tag_width + annex->args_width);
}

spk_annex spk_get_annex(spk_bit_reader *reader) {
    spk_annex annex = {.extra = spk_get_number(reader)};
    annex.node_count = (uint32_t)spk_get_number64(reader, SPK_MAX_NODES);
    if (annex.node_count) {
        annex.op_width = (unsigned)spk_get_number64(reader, 8);
        annex.tag_width = (unsigned)spk_get_number64(reader, 32);
        annex.args_width = spk_get(reader, 5) + 1;
    }
    annex.nodes_at = reader->at;
    reader->at = node_row_at(&annex, annex.node_count);
    return annex;
}

spk_draft_node spk_get_node(const spk_span *span, const spk_annex *annex, uint32_t index) {
    spk_bit_reader row = spk_reader_at(span, node_row_at(annex, index));
    spk_draft_node node;
    node.op = spk_get(&row, annex->op_width);
    node.tag = spk_get(&row, annex->tag_width);
    node.args = spk_get(&row, annex->args_width);
    return node;
}

const char *spk_check_node(uint32_t op, uint32_t arg_count) {
    if (op > SPK_OP_PIECES && op < SPK_FIRST_HOST_OP) {
        return "a node has one of the reserved ops 3 to 15";
    }
    if (op == SPK_OP_OBJECT && arg_count < 1) {
        return "an object node needs its class as its first arg";
    }
    if (op == SPK_OP_SELECT && arg_count < 2) {
        return "a select node needs a selector and a fallback as its first args";
    }
    return NULL;
}
