#include "common/pool.h"

#include <string.h>

bool spki_pool_intern(const spk_allocator *allocator, spki_pool *pool, spk_bytes string,
                      uint32_t *number) {
    const void *data = string.size > 0 ? string.data : "";
    uint64_t key = spki_hash_text(&pool->numbers, data, string.size);
    for (size_t found; spki_key_map_find(&pool->numbers, key, &found); key++) {
        spk_bytes known = spki_pool_string(pool, found);
        if (known.size == string.size && memcmp(known.data, data, string.size) == 0) {
            *number = (uint32_t)found;
            return true;
        }
    }
    size_t count = pool->ends.count;
    /* The spare byte gives even an empty string an address. */
    if (count == UINT32_MAX || string.size >= SIZE_MAX - pool->bytes.count ||
        !SPKI_RESERVE(allocator, pool->bytes, pool->bytes.count + string.size + 1) ||
        !SPKI_RESERVE(allocator, pool->ends, count + 1) ||
        !spki_key_map_put(allocator, &pool->numbers, key, count)) {
        return false;
    }
    memcpy(pool->bytes.items + pool->bytes.count, data, string.size);
    pool->bytes.count += string.size;
    pool->ends.items[pool->ends.count++] = pool->bytes.count;
    *number = (uint32_t)count;
    return true;
}

void spki_pool_release(const spk_allocator *allocator, spki_pool *pool) {
    SPKI_RELEASE_ARRAY(allocator, pool->bytes);
    SPKI_RELEASE_ARRAY(allocator, pool->ends);
    spki_key_map_release(allocator, &pool->numbers);
}
