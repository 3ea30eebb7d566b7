/* The tools' hash table: from 64-bit keys to indexes, or to pointers. One map holds one of the two.
 *
 * To look up by text, start from spki_hash_text and try the next key while the text
 * found differs. */
#ifndef SPKI_COMMON_KEY_MAP_H
#define SPKI_COMMON_KEY_MAP_H

#include <scopepack/base.h>

typedef struct spki_key_slot {
    uint64_t key;
    union { /* 0 in an empty slot */
        uintptr_t index_plus_one;
        void *pointer;
    };
} spki_key_slot;

/* All zeros is an empty map. */
typedef struct spki_key_map {
    spki_key_slot *slots;
    size_t count, capacity;
} spki_key_map;

bool spki_key_map_find(const spki_key_map *map, uint64_t key, size_t *index);
void *spki_key_map_find_pointer(const spki_key_map *map, uint64_t key); /* or null */

/* These replace what the key has. False when out of memory. A pointer must not be null. */
bool spki_key_map_put(const spk_allocator *allocator, spki_key_map *map, uint64_t key,
                      size_t index);
bool spki_key_map_put_pointer(const spk_allocator *allocator, spki_key_map *map, uint64_t key,
                              void *pointer);

/* Removes the key that was added last. Removing another could hide those that collided with it. */
void spki_key_map_drop_last(spki_key_map *map, uint64_t key);

void spki_key_map_release(const spk_allocator *allocator, spki_key_map *map);

/* The map's address is the seed, so no fixed set of texts collides in every run. A map that holds
 * such keys must not move. */
uint64_t spki_hash_text(const spki_key_map *map, const void *text, size_t size);

#endif
