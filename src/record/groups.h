/* Shares equal groups. Each is written to the stream, then looked up among the earlier ones; on a
 * hit the stream is rolled back and the earlier offset is used. A hash finds the candidates, and a
 * comparison of bytes decides. */
#ifndef SPK_RECORD_GROUPS_H
#define SPK_RECORD_GROUPS_H

#include "format/lists.h"
#include "record/index.h"

typedef struct spk_group {
    uint32_t start, size; /* in bytes */
    uint32_t shape;       /* see check_groups.h */
    uint32_t base;        /* the offset of the list that it patches, or 0 */
    uint32_t method;      /* of the frame that first used it, which guides the choice of a base */
} spk_group;

typedef struct spk_groups {
    spk_stream *stream;
    uint64_t seed;
    SPK_ARRAY(spk_group) known;
    spk_index index;
    SPK_ARRAY(spk_list_entry) patch;
} spk_groups;

/* A failure latches in the stream. These return the group's offset, which counts from 1. */

/* For a group that has been written from `start` on. */
uint32_t spk_share_group(spk_groups *groups, size_t start, uint32_t shape);

/* Writes a list, whole or as a patch to an earlier list of the same method. */
uint32_t spk_share_list(spk_groups *groups, const spk_draft_list *list, uint32_t method);

/* Keeps the first `count` groups. */
void spk_cut_groups(spk_groups *groups, size_t count);

#endif
