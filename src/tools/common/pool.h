/* Distinct strings of bytes, numbered from 0 in the order in which they first came. */
#ifndef SPKI_COMMON_POOL_H
#define SPKI_COMMON_POOL_H

#include "base/memory.h"
#include "common/key_map.h"

/* All zeros is an empty pool. One that holds strings must not move. */
typedef struct spki_pool {
    SPKI_ARRAY(char) bytes; /* the strings, back to back */
    SPKI_ARRAY(size_t) ends;
    spki_key_map numbers;
} spki_pool;

/* Finds the string, or adds a copy. False when out of memory or of numbers. */
bool spki_pool_intern(const spk_allocator *allocator, spki_pool *pool, spk_bytes string,
                      uint32_t *number);

static inline size_t spki_pool_count(const spki_pool *pool) {
    return pool->ends.count;
}

/* Valid until the next string is added. */
static inline spk_bytes spki_pool_string(const spki_pool *pool, size_t number) {
    /* NOLINTBEGIN(clang-analyzer-core.NullDereference): a number comes only from a filled pool */
    size_t start = number > 0 ? pool->ends.items[number - 1] : 0;
    return (spk_bytes){pool->bytes.items + start, pool->ends.items[number] - start};
    /* NOLINTEND(clang-analyzer-core.NullDereference) */
}

void spki_pool_release(const spk_allocator *allocator, spki_pool *pool);

#endif
