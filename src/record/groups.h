/* Shares equal groups. Each is written to the stream, then looked up among the earlier ones; on a
 * hit the stream is rolled back and the earlier offset is used. A hash finds the candidates, and a
 * comparison of bytes decides. */
#ifndef SPK_RECORD_GROUPS_H
#define SPK_RECORD_GROUPS_H

#include "format/lists.h"
#include "record/index.h"

enum {
    /* By chance a chain is never this long. If one is, sharing suffers and time does not. */
    SPK_MOST_CANDIDATES = 64
};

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

/* Keeps the first `count` groups. */
void spk_cut_groups(spk_groups *groups, size_t count);

/* A failure latches in the stream. The rest return a group's offset, which counts from 1. */

/* For a group that has been written from `start` on. */
uint32_t spk_share_group(spk_groups *groups, size_t start, uint32_t shape);

/* Writes a list, whole or as a patch to an earlier list of the same method. */
uint32_t spk_share_long_list(spk_groups *groups, const spk_draft_list *list, uint32_t method);

SPK_INLINE uint32_t spk_keep_group(spk_groups *groups, spk_group group, uint32_t hash) {
    spk_stream *stream = groups->stream;
    if (SPK_UNLIKELY(group.start + (uint64_t)group.size > SPK_MAX_BLOB_SIZE)) {
        stream->status = SPK_ERROR_LIMIT;
    } else if (!SPK_PUSH(&stream->allocator, groups->known, group) ||
               !spk_index_add(&groups->index, &stream->allocator, hash)) {
        stream->status = SPK_ERROR_MEMORY;
    }
    return group.start + 1;
}

/* A group of 1 to 8 bytes as a word. The stream has room for a word past its end. */
SPK_INLINE uint64_t spk_group_word(const uint8_t *bytes, size_t size) {
    return spk_load_le64(bytes) & UINT64_MAX >> (64 - 8 * size);
}

/* Writes any list. One that fits a word is hashed and compared as that word, and is never patched.
 */
SPK_INLINE uint32_t spk_share_list(spk_groups *groups, const spk_draft_list *list,
                                   uint32_t method) {
    spk_stream *stream = groups->stream;
    uint64_t word = 0;
    unsigned bit_count = spk_list_as_word(list, &word);
    if (SPK_UNLIKELY(bit_count == 0)) {
        spk_draft_list copy = *list; /* so that the caller's can stay in registers */
        return spk_share_long_list(groups, &copy, method);
    }
    uint32_t start = (uint32_t)spk_start_group(stream);
    if (!spk_write_first_bits(stream, word, bit_count)) {
        return 0;
    }
    uint32_t size = (uint32_t)spk_finish_group(stream) - start;

    uint32_t hash = spk_hash_end(spk_hash_word(groups->seed, word), list->local_count);
    uint32_t candidate = spk_first_candidate(&groups->index, hash);
    for (unsigned tried = 0; candidate > groups->index.forgotten && tried < SPK_MOST_CANDIDATES;
         tried++) {
        const spk_group *known = &groups->known.items[candidate - 1];
        if (SPK_LIKELY(known->size == size && known->shape == list->local_count &&
                       spk_group_word(stream->bytes + known->start, size) == word)) {
            spk_roll_back(stream, start);
            return known->start + 1;
        }
        candidate = spk_next_candidate(&groups->index, candidate);
    }
    return spk_keep_group(groups, (spk_group){start, size, list->local_count, 0, method}, hash);
}

#endif
