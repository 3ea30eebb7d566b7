/* The two rarer kinds of group: a frame's monitors, and a site's annex, which holds its nodes and
 * names its extra list. */
#ifndef SPKI_FORMAT_ANNEX_H
#define SPKI_FORMAT_ANNEX_H

#include "format/lists.h"

/* ---- Monitors: a count, then each monitor ---- */

typedef struct spki_draft_monitor {
    uint32_t owner, lock; /* 0 for dead, else one more than a dictionary index */
    bool eliminated;
} spki_draft_monitor;

void spki_write_monitors(spk_stream *stream, const spki_draft_monitor *monitors, size_t count);
uint32_t spki_get_monitor_count(spki_bit_reader *reader);
spki_draft_monitor spki_get_monitor(spki_bit_reader *reader);

/* ---- The annex: nodes are rows of fixed width, so that any one is read at once ---- */

typedef struct spki_draft_node {
    uint32_t op, tag;
    uint32_t args; /* the offset of a list, or 0 */
} spki_draft_node;

typedef struct spki_annex {
    uint32_t extra; /* the offset of a list, or 0 */
    uint32_t node_count;
    unsigned op_width, tag_width, args_width;
    uint64_t nodes_at;
} spki_annex;

void spki_write_annex(spk_stream *stream, uint32_t extra, const spki_draft_node *nodes,
                      size_t count);

/* Leaves `reader` at the end of the group. */
spki_annex spki_get_annex(spki_bit_reader *reader);
spki_draft_node spki_get_node(const spki_span *span, const spki_annex *annex, uint32_t index);

/* What is wrong with a node of this op and this many args, or null. */
const char *spki_check_node(uint32_t op, uint32_t arg_count);

#endif
