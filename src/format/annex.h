/* The two rarer kinds of group: a frame's monitors, and a site's annex, which holds its nodes and
 * names its extra list. */
#ifndef SPK_FORMAT_ANNEX_H
#define SPK_FORMAT_ANNEX_H

#include "format/lists.h"

/* ---- Monitors: a count, then each monitor ---- */

typedef struct spk_draft_monitor {
    uint32_t owner, lock; /* 0 for dead, else one more than a dictionary index */
    bool eliminated;
} spk_draft_monitor;

void spk_write_monitors(spk_stream *stream, const spk_draft_monitor *monitors, size_t count);
uint32_t spk_get_monitor_count(spk_bit_reader *reader);
spk_draft_monitor spk_get_monitor(spk_bit_reader *reader);

/* ---- The annex: nodes are rows of fixed width, so that any one is read at once ---- */

typedef struct spk_draft_node {
    uint32_t op, tag;
    uint32_t args; /* the offset of a list, or 0 */
} spk_draft_node;

typedef struct spk_annex {
    uint32_t extra; /* the offset of a list, or 0 */
    uint32_t node_count;
    unsigned op_width, tag_width, args_width;
    uint64_t nodes_at;
} spk_annex;

void spk_write_annex(spk_stream *stream, uint32_t extra, const spk_draft_node *nodes, size_t count);

/* Leaves `reader` at the end of the group. */
spk_annex spk_get_annex(spk_bit_reader *reader);
spk_draft_node spk_get_node(const spk_span *span, const spk_annex *annex, uint32_t index);

/* What is wrong with a node of this op and this many args, or null. */
const char *spk_check_node(uint32_t op, uint32_t arg_count);

#endif
