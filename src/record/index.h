/* A hash index over an array that only grows at its end or is cut back.
 *
 * Entries with one hash are chained from the newest, so cutting back is unlinking from the end.
 * The index only proposes candidates: its user compares them, and so no blob depends on a hash. */
#ifndef SPK_RECORD_INDEX_H
#define SPK_RECORD_INDEX_H

#include "base/bits.h"
#include "base/memory.h"

typedef struct spk_link {
    uint32_t hash;
    uint32_t older; /* one more than the next entry of the chain, or 0 */
} spk_link;

typedef struct spk_index {
    SPK_ARRAY(uint32_t) heads; /* one more than each chain's newest entry, or 0 */
    SPK_ARRAY(spk_link) links; /* by entry */
    uint32_t mask;
    uint32_t window;    /* how many of the newest entries can be found */
    uint32_t forgotten; /* how many cannot */
} spk_index;

/* Groups and calls are shared only with the newest of them. No real unit comes near this many, and
 * in a generated one it keeps the search in the cache, at the price of a copy now and then. */
#define SPK_SHARING_WINDOW 16384U
#define SPK_NO_WINDOW UINT32_MAX

/* False when out of memory. */
bool spk_index_init(spk_index *index, const spk_allocator *allocator, uint32_t window);
void spk_index_release(spk_index *index, const spk_allocator *allocator);
bool spk_index_grow(spk_index *index, const spk_allocator *allocator);

/* Keeps the first `count` entries. */
void spk_index_cut(spk_index *index, size_t count);

/* Chains stay short, because a second candidate costs a mispredicted branch. */
enum { SPK_HEADS_AN_ENTRY = 4 };

/* Adds the next entry. False when out of memory. */
SPK_INLINE bool spk_index_add(spk_index *index, const spk_allocator *allocator, uint32_t hash) {
    if (SPK_UNLIKELY(index->links.count * SPK_HEADS_AN_ENTRY > index->mask) &&
        !spk_index_grow(index, allocator)) {
        return false;
    }
    uint32_t *head = &index->heads.items[hash & index->mask];
    index->links.items[index->links.count++] = (spk_link){hash, *head};
    *head = (uint32_t)index->links.count;
    return true;
}

/* Candidates are numbered from 1, and one that is not above `forgotten` ends them. */
SPK_INLINE uint32_t spk_first_candidate(const spk_index *index, uint32_t hash) {
    return index->heads.items[hash & index->mask];
}

SPK_INLINE uint32_t spk_next_candidate(const spk_index *index, uint32_t candidate) {
    return index->links.items[candidate - 1].older;
}

/* Feed each word of a key to spk_hash_word, starting from a seed, and end with spk_hash_end. */
SPK_INLINE uint64_t spk_hash_word(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state << 32 | state >> 32;
}

SPK_INLINE uint32_t spk_hash_end(uint64_t state, uint64_t last_word) {
    return (uint32_t)(((state + last_word) ^ last_word >> 32) * 0xd6e8feb86659fd93U >> 32);
}

#endif
