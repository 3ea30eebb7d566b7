/* A hash table from 64-bit keys to indexes. */
#ifndef SPK_COVERAGE_KEY_MAP_H
#define SPK_COVERAGE_KEY_MAP_H

#include <scopepack/base.h>

typedef struct spk_key_slot {
    uint64_t key;
    size_t index_plus_one; /* 0 in an empty slot */
} spk_key_slot;

/* All zeros is an empty map. */
typedef struct spk_key_map {
    spk_key_slot *slots;
    size_t count, capacity;
} spk_key_map;

bool spk_key_map_find(const spk_key_map *map, uint64_t key, size_t *index);

/* Replaces the key's index if it has one. False when out of memory. */
bool spk_key_map_put(const spk_allocator *allocator, spk_key_map *map, uint64_t key, size_t index);

void spk_key_map_release(const spk_allocator *allocator, spk_key_map *map);

#endif
