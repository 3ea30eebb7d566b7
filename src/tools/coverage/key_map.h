/* A hash table from 64-bit keys to indexes. */
#ifndef SPKI_COVERAGE_KEY_MAP_H
#define SPKI_COVERAGE_KEY_MAP_H

#include <scopepack/base.h>

typedef struct spki_key_slot {
    uint64_t key;
    size_t index_plus_one; /* 0 in an empty slot */
} spki_key_slot;

/* All zeros is an empty map. */
typedef struct spki_key_map {
    spki_key_slot *slots;
    size_t count, capacity;
} spki_key_map;

bool spki_key_map_find(const spki_key_map *map, uint64_t key, size_t *index);

/* Replaces the key's index if it has one. False when out of memory. */
bool spki_key_map_put(const spk_allocator *allocator, spki_key_map *map, uint64_t key,
                      size_t index);

void spki_key_map_release(const spk_allocator *allocator, spki_key_map *map);

#endif
