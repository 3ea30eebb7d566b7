/* Shares equal groups. Each is written to the stream, then looked up among the earlier ones; on a
 * hit the stream is rolled back and the earlier offset is used. A hash finds the candidates, and a
 * comparison decides. A list that fits a word is looked up as that word, before it is written. */
#ifndef SPKI_RECORD_GROUPS_H
#define SPKI_RECORD_GROUPS_H

#include "format/format.h"
#include "record/index.h"

typedef struct spki_group {
    uint64_t key;    /* a list that fits a word, and its shape; else a hash, with the top bit set */
    uint32_t shape;  /* see format.h */
    uint32_t start;  /* in bytes */
    uint32_t method; /* of the frame that first used it, which guides the choice of a base */
    uint32_t base;   /* the offset of the list that it patches, or 0 */
    uint32_t whole_size, whole_start; /* unpatched; for a patch, those bytes are in `wholes` */
} spki_group;

typedef struct spki_groups {
    spk_stream *stream;
    uint64_t seed;
    SPKI_ARRAY(spki_group) known;
    spki_index index;
    SPKI_ARRAY(uint8_t) wholes;
    SPKI_ARRAY(spki_live_slot) patch;
} spki_groups;

/* Keeps the first `count` groups. */
void spki_cut_groups(spki_groups *groups, size_t count);

/* A failure latches in the stream. The rest return a group's offset, which counts from 1. */

/* For a group that has been written from `start` on. */
uint32_t spki_share_group(spki_groups *groups, size_t start, uint32_t shape);

/* Writes a list, whole or as a patch to an earlier list of the same method. */
uint32_t spki_share_list(spki_groups *groups, const spki_draft_list *list, uint32_t method);

/* Adds the group that ends the stream. */
SPKI_INLINE uint32_t spki_keep_group(spki_groups *groups, spki_group group, uint32_t hash) {
    spk_stream *stream = groups->stream;
    if (SPKI_UNLIKELY(stream->bit_count > (uint64_t)SPK_MAX_BLOB_SIZE * 8)) {
        stream->status = SPK_ERROR_LIMIT;
    } else if (!SPKI_PUSH(&stream->allocator, groups->known, group) ||
               !spki_index_add(&groups->index, &stream->allocator, hash)) {
        stream->status = SPK_ERROR_MEMORY;
    }
    return group.start + 1;
}

/* For a list that fits a word, which is too short to be patched. */
SPKI_INLINE uint32_t spki_share_word(spki_groups *groups, uint64_t word, unsigned bit_count,
                                     uint32_t shape, uint32_t method) {
    SPKI_ASSERT(bit_count <= SPKI_PUT_BITS && shape <= SPKI_SHORT_LIST);
    uint64_t key = word | (uint64_t)shape << SPKI_PUT_BITS;
    uint32_t hash = spki_hash_end(spki_hash_word(groups->seed, 0, key));
    for (uint32_t i = spki_first_candidate(&groups->index, hash); i > groups->index.forgotten;
         i = spki_next_candidate(&groups->index, i)) {
        const spki_group *known = &groups->known.items[i - 1];
        if (SPKI_LIKELY(known->key == key)) {
            return known->start + 1;
        }
    }
    uint32_t start = (uint32_t)(groups->stream->bit_count / 8);
    if (!spki_write_word_group(groups->stream, word, bit_count)) {
        return 0;
    }
    return spki_keep_group(groups, (spki_group){key, shape, start, method, 0, 0, 0}, hash);
}

#endif
