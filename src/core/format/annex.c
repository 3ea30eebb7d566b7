#include "format/annex.h"

enum { MONITOR_INDEX_ORDER = 3, MOST_ANNEX_HEAD_BITS = 512, MOST_NODE_BITS = 72 };

void spki_write_monitors(spk_stream *stream, const spki_draft_monitor *monitors, size_t count) {
    spki_bit_writer writer;
    if (!spki_stream_begin(stream, (2 * (uint64_t)count + 1) * (SPKI_NUMBER_BITS + 1), &writer)) {
        return;
    }
    spki_put_number(&writer, count);
    for (size_t i = 0; i < count; i++) {
        spki_put_scaled(&writer, monitors[i].owner, MONITOR_INDEX_ORDER);
        spki_put_scaled(&writer, monitors[i].lock, MONITOR_INDEX_ORDER);
        spki_put(&writer, monitors[i].eliminated, 1);
    }
    spki_stream_end(stream, &writer);
}

uint32_t spki_get_monitor_count(spki_bit_reader *reader) {
    return (uint32_t)spki_get_number64(reader, SPK_MAX_VALUES);
}

spki_draft_monitor spki_get_monitor(spki_bit_reader *reader) {
    spki_draft_monitor monitor;
    monitor.owner = spki_get_scaled(reader, MONITOR_INDEX_ORDER);
    monitor.lock = spki_get_scaled(reader, MONITOR_INDEX_ORDER);
    monitor.eliminated = spki_get(reader, 1);
    return monitor;
}

void spki_write_annex(spk_stream *stream, uint32_t extra, const spki_draft_node *nodes,
                      size_t count) {
    spki_bit_writer writer;
    if (!spki_stream_begin(stream, MOST_ANNEX_HEAD_BITS + (uint64_t)count * MOST_NODE_BITS,
                           &writer)) {
        return;
    }
    spki_put_number(&writer, extra);
    spki_put_number(&writer, count);
    /* A row is never empty, so that a few bytes cannot claim a great many nodes. */
    spki_draft_node all = {0, 0, 1};
    for (size_t i = 0; i < count; i++) {
        all.op |= nodes[i].op;
        all.tag |= nodes[i].tag;
        all.args |= nodes[i].args;
    }
    if (count) {
        spki_put_number(&writer, spki_width(all.op));
        spki_put_number(&writer, spki_width(all.tag));
        spki_put(&writer, spki_width(all.args) - 1, 5);
    }
    for (size_t i = 0; i < count; i++) {
        spki_put(&writer, nodes[i].op, spki_width(all.op));
        spki_put(&writer, nodes[i].tag, spki_width(all.tag));
        spki_put(&writer, nodes[i].args, spki_width(all.args));
    }
    spki_stream_end(stream, &writer);
}

static uint64_t node_row_at(const spki_annex *annex, uint64_t index) {
    return annex->nodes_at + index * (annex->op_width + annex->tag_width + annex->args_width);
}

spki_annex spki_get_annex(spki_bit_reader *reader) {
    spki_annex annex = {.extra = spki_get_number(reader)};
    annex.node_count = (uint32_t)spki_get_number64(reader, SPK_MAX_NODES);
    if (annex.node_count) {
        annex.op_width = (unsigned)spki_get_number64(reader, 8);
        annex.tag_width = (unsigned)spki_get_number64(reader, 32);
        annex.args_width = spki_get(reader, 5) + 1;
    }
    annex.nodes_at = reader->at;
    reader->at = node_row_at(&annex, annex.node_count);
    return annex;
}

spki_draft_node spki_get_node(const spki_span *span, const spki_annex *annex, uint32_t index) {
    spki_bit_reader row = spki_reader_at(span, node_row_at(annex, index));
    spki_draft_node node;
    node.op = spki_get(&row, annex->op_width);
    node.tag = spki_get(&row, annex->tag_width);
    node.args = spki_get(&row, annex->args_width);
    return node;
}

const char *spki_check_node(uint32_t op, uint32_t arg_count) {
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
