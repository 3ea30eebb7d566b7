#include "common/key_map.h"

#include "base/byte_order.h"
#include "base/memory.h"

enum { FIRST_SLOT_COUNT = 8 };

static uint64_t mix(uint64_t hash) {
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * golden_ratio;
    return hash ^ hash >> 29;
}

uint64_t spki_hash_text(const spki_key_map *map, const void *text, size_t size) {
    const uint8_t *bytes = text;
    uint64_t hash = mix((uintptr_t)map + size);
    if (size < sizeof hash) {
        return mix(hash ^ spki_load_le(bytes, size));
    }
    for (size_t at = 0; at + sizeof hash < size; at += sizeof hash) {
        hash = mix(hash ^ spki_load_le64(bytes + at));
    }
    return mix(hash ^ spki_load_le64(bytes + size - sizeof hash));
}

/* The slot that holds `key`, or the empty one where it belongs. */
static spki_key_slot *slot_for(const spki_key_map *map, uint64_t key) {
    /* The table's address varies from run to run, so no file can be made of keys that collide. */
    size_t mask = map->capacity - 1;
    size_t at = (size_t)mix(mix(key ^ (uintptr_t)map->slots)) & mask;
    while (map->slots[at].index_plus_one && map->slots[at].key != key) {
        at = (at + 1) & mask;
    }
    return &map->slots[at];
}

static bool double_capacity(const spk_allocator *allocator, spki_key_map *map) {
    spki_key_map grown = {NULL, map->count, map->capacity ? map->capacity * 2 : FIRST_SLOT_COUNT};
    grown.slots = spki_allocate_zeroed(allocator, grown.capacity, sizeof *grown.slots);
    if (!grown.slots) {
        return false;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].index_plus_one) {
            *slot_for(&grown, map->slots[i].key) = map->slots[i];
        }
    }
    spki_key_map_release(allocator, map);
    *map = grown;
    return true;
}

bool spki_key_map_find(const spki_key_map *map, uint64_t key, size_t *index) {
    size_t index_plus_one = map->count ? slot_for(map, key)->index_plus_one : 0;
    *index = index_plus_one - 1;
    return index_plus_one != 0;
}

void *spki_key_map_find_pointer(const spki_key_map *map, uint64_t key) {
    return map->count ? slot_for(map, key)->pointer : NULL;
}

static bool put_slot(const spk_allocator *allocator, spki_key_map *map, spki_key_slot filled) {
    if (map->count >= map->capacity / 2 && !double_capacity(allocator, map)) {
        return false;
    }
    spki_key_slot *slot = slot_for(map, filled.key);
    map->count += slot->index_plus_one == 0;
    *slot = filled;
    return true;
}

bool spki_key_map_put(const spk_allocator *allocator, spki_key_map *map, uint64_t key,
                      size_t index) {
    return put_slot(allocator, map, (spki_key_slot){.key = key, .index_plus_one = index + 1});
}

bool spki_key_map_put_pointer(const spk_allocator *allocator, spki_key_map *map, uint64_t key,
                              void *pointer) {
    return put_slot(allocator, map, (spki_key_slot){.key = key, .pointer = pointer});
}

void spki_key_map_drop_last(spki_key_map *map, uint64_t key) {
    *slot_for(map, key) = (spki_key_slot){0};
    map->count--;
}

void spki_key_map_release(const spk_allocator *allocator, spki_key_map *map) {
    spki_release(allocator, map->slots, map->capacity, sizeof *map->slots);
    *map = (spki_key_map){0};
}
