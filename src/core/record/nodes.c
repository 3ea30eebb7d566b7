/* Checks that a site's nodes can be built, and writes its annex. */
#include "format/check_groups.h"
#include "record/state.h"

enum { NODE_UNSEEN, NODE_ON_PATH, NODE_BUILDABLE };

#define NO_NODE UINT32_MAX

void spki_note_needs(spk_recorder *recorder) {
    size_t number = recorder->nodes.count - 1;
    if (number == 0) {
        recorder->needed.count = recorder->node_needs.count = 0;
    }
    /* An object is allocated from its class alone, and filled later. */
    bool is_object = recorder->nodes.items[number].op == SPK_OP_OBJECT;
    uint32_t first = (uint32_t)recorder->needed.count;
    bool has_room = true;
    for (size_t i = 0; i < recorder->list_entries.count && has_room; i++) {
        spki_list_entry entry = recorder->list_entries.items[i];
        spk_value arg = recorder->draft.dictionary.items[entry.index];
        if (arg.kind == SPK_NODE && (!is_object || entry.slot == 0)) {
            has_room = recorder->needed.count < UINT32_MAX &&
                       SPKI_PUSH(&recorder->allocator, recorder->needed, arg.index);
        }
    }
    spki_node_needs needs = {first, (uint32_t)recorder->needed.count, NO_NODE, NODE_UNSEEN};
    if (!has_room || !SPKI_PUSH(&recorder->allocator, recorder->node_needs, needs)) {
        spki_latch_memory(recorder);
    }
}

/* A depth-first search, with its stack in the nodes' `parent`. Returns a node on a cycle. */
static uint32_t find_cycle(spk_recorder *recorder) {
    spki_node_needs *nodes = recorder->node_needs.items;
    for (uint32_t start = 0; start < recorder->nodes.count; start++) {
        uint32_t at = nodes[start].state == NODE_UNSEEN ? start : NO_NODE;
        while (at != NO_NODE) {
            spki_node_needs *node = &nodes[at];
            if (node->next == node->end) {
                node->state = NODE_BUILDABLE;
                at = node->parent;
                continue;
            }
            node->state = NODE_ON_PATH;
            uint32_t needed = recorder->needed.items[node->next++];
            if (nodes[needed].state == NODE_ON_PATH) {
                return needed;
            }
            if (nodes[needed].state == NODE_UNSEEN) {
                nodes[needed].parent = at;
                at = needed;
            }
        }
    }
    return NO_NODE;
}

uint32_t spki_close_annex(spk_recorder *recorder) {
    if (recorder->nodes_named > recorder->nodes.count) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "a value names node %lu, but the site has %lu nodes",
                   (unsigned long)(recorder->nodes_named - 1),
                   (unsigned long)recorder->nodes.count);
        return 0;
    }
    uint32_t on_cycle = find_cycle(recorder);
    if (on_cycle != NO_NODE) {
        spki_latch(recorder, SPK_ERROR_MISUSE,
                   "node %lu is on a cycle that passes through no object's field",
                   (unsigned long)on_cycle);
        return 0;
    }
    spk_stream *stream = &recorder->draft.groups;
    size_t start = spki_start_group(stream);
    spki_write_annex(stream, recorder->extra, recorder->nodes.items, recorder->nodes.count);
    uint32_t offset = spki_share_group(&recorder->groups, start, SPKI_SHAPE_ANNEX);
    if (stream->status != SPK_OK) {
        spki_latch_stream_error(recorder);
    }
    return offset;
}
