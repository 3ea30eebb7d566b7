/* Shares equal groups. Each is written to the stream, then looked up among the earlier ones; on a
 * hit the stream is rolled back and the earlier offset is used. A hash finds the candidates, and a
 * comparison of bytes decides. */
#ifndef SPKI_RECORD_GROUPS_H
#define SPKI_RECORD_GROUPS_H

#include "format/format.h"
#include "record/index.h"

enum {
    /* By chance a chain is never this long. If one is, sharing suffers and time does not. */
    SPKI_MOST_CANDIDATES = 64
};

typedef struct spki_group {
    uint32_t start, size; /* in bytes */
    uint32_t shape;       /* see format.h */
    uint32_t base;        /* the offset of the list that it patches, or 0 */
    uint32_t method;      /* of the frame that first used it, which guides the choice of a base */
} spki_group;

typedef struct spki_groups {
    spk_stream *stream;
    uint64_t seed;
    SPKI_ARRAY(spki_group) known;
    spki_index index;
    SPKI_ARRAY(spki_live_slot) patch;
} spki_groups;

/* Keeps the first `count` groups. */
void spki_cut_groups(spki_groups *groups, size_t count);

/* A failure latches in the stream. The rest return a group's offset, which counts from 1. */

/* For a group that has been written from `start` on. */
uint32_t spki_share_group(spki_groups *groups, size_t start, uint32_t shape);

/* Writes a list, whole or as a patch to an earlier list of the same method. */
uint32_t spki_share_long_list(spki_groups *groups, const spki_draft_list *list, uint32_t method);

SPKI_INLINE uint32_t spki_keep_group(spki_groups *groups, spki_group group, uint32_t hash) {
    spk_stream *stream = groups->stream;
    if (SPKI_UNLIKELY(group.start + (uint64_t)group.size > SPK_MAX_BLOB_SIZE)) {
        stream->status = SPK_ERROR_LIMIT;
    } else if (!SPKI_PUSH(&stream->allocator, groups->known, group) ||
               !spki_index_add(&groups->index, &stream->allocator, hash)) {
        stream->status = SPK_ERROR_MEMORY;
    }
    return group.start + 1;
}

/* A group of 1 to 8 bytes as a word. The stream has room for a word past its end. */
SPKI_INLINE uint64_t spki_group_word(const uint8_t *bytes, size_t size) {
    return spki_load_le64(bytes) & UINT64_MAX >> (64 - 8 * size);
}

/* Writes any list. One that fits a word is hashed and compared as that word, and is never patched.
 */
SPKI_INLINE uint32_t spki_share_list(spki_groups *groups, const spki_draft_list *list,
                                     uint32_t method) {
    spk_stream *stream = groups->stream;
    uint64_t word = 0;
    unsigned bit_count = spki_list_as_word(list, &word);
    if (SPKI_UNLIKELY(bit_count == 0)) {
        spki_draft_list copy = *list; /* so that the caller's can stay in registers */
        return spki_share_long_list(groups, &copy, method);
    }
    uint32_t start = (uint32_t)spki_start_group(stream);
    if (!spki_write_first_bits(stream, word, bit_count)) {
        return 0;
    }
    uint32_t size = (uint32_t)spki_finish_group(stream) - start;

    uint32_t hash = spki_hash_end(spki_hash_word(groups->seed, word), list->local_count);
    uint32_t candidate = spki_first_candidate(&groups->index, hash);
    for (unsigned tried = 0; candidate > groups->index.forgotten && tried < SPKI_MOST_CANDIDATES;
         tried++) {
        const spki_group *known = &groups->known.items[candidate - 1];
        if (SPKI_LIKELY(known->size == size && known->shape == list->local_count &&
                        spki_group_word(stream->bytes + known->start, size) == word)) {
            spki_roll_back(stream, start);
            return known->start + 1;
        }
        candidate = spki_next_candidate(&groups->index, candidate);
    }
    return spki_keep_group(groups, (spki_group){start, size, list->local_count, 0, method}, hash);
}

#endif
