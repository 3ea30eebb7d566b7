/* The groups that the baseline has written in one unit, to find an earlier copy of a new one. */
#ifndef SPK_BENCH_BASELINE_GROUPS_H
#define SPK_BENCH_BASELINE_GROUPS_H

#include "support.h"

#include <string.h>

typedef struct baseline_group {
    uint64_t key;
    uint32_t offset, size;
} baseline_group;

typedef struct baseline_groups {
    SPKI_ARRAY(baseline_group) list; /* sorted by key, or in the order of writing if hashed */
    SPKI_ARRAY(uint32_t) slots;      /* the hash table: an index in `list` plus one, or 0 */
} baseline_groups;

enum { BASELINE_FIRST_SLOTS = 256 };

/* Up to eight bytes. It loads all eight, so the stream keeps room after its end. */
SPKI_INLINE uint64_t load_prefix(const uint8_t *bytes, size_t size) {
    uint64_t word = (uint64_t)spki_load_le32(bytes + 4) << 32 | spki_load_le32(bytes);
    return word << (64 - 8 * size);
}

SPKI_INLINE bool is_same_group(const uint8_t *stream, const baseline_group *a,
                               const baseline_group *b, size_t known) {
    if (a->size != b->size) {
        return false;
    }
    uint64_t difference = 0;
    const uint8_t *left = stream + a->offset, *right = stream + b->offset;
    size_t at = known;
    for (; at + 8 < a->size; at += 8) {
        difference |= load_prefix(left + at, 8) ^ load_prefix(right + at, 8);
    }
    if (at < a->size) {
        difference |= load_prefix(left + at, a->size - at) ^ load_prefix(right + at, a->size - at);
    }
    return difference == 0;
}

/* Each returns the offset of the group's first copy, which is its own if it is new. */

SPKI_INLINE uint32_t share_sorted(baseline_groups *groups, const uint8_t *stream,
                                  baseline_group group) {
    enum { PREFIX = 6 };
    group.key = load_prefix(stream + group.offset, group.size < PREFIX ? group.size : PREFIX) |
                (uint16_t)group.size;
    BENCH_RESERVE(groups->list, groups->list.count + 1);
    baseline_group *at = groups->list.items;
    baseline_group *end = at + groups->list.count;
    for (size_t count = groups->list.count + 1; count > 1; count -= count / 2) {
        at = at[count / 2 - 1].key < group.key ? at + count / 2 : at;
    }
    for (baseline_group *same = at; same < end && same->key == group.key; same++) {
        if (is_same_group(stream, same, &group, PREFIX)) {
            return same->offset;
        }
    }
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    *at = group;
    groups->list.count++;
    return group.offset;
}

static void rebuild_slots(baseline_groups *groups, size_t count) {
    BENCH_RESERVE(groups->slots, count);
    groups->slots.count = count;
    memset(groups->slots.items, 0, count * sizeof *groups->slots.items);
    for (uint32_t i = 0; i < groups->list.count; i++) {
        size_t slot = (size_t)groups->list.items[i].key & (count - 1);
        while (groups->slots.items[slot]) {
            slot = (slot + 1) & (count - 1);
        }
        groups->slots.items[slot] = i + 1;
    }
}

SPKI_INLINE uint32_t share_hashed(baseline_groups *groups, const uint8_t *stream,
                                  baseline_group group) {
    const uint64_t multiplier = 0x9E3779B97F4A7C15U;
    const uint8_t *bytes = stream + group.offset;
    uint64_t hash = group.size;
    size_t at = 0;
    for (; at + 8 < group.size; at += 8) {
        hash = (hash ^ hash >> 32 ^ load_prefix(bytes + at, 8)) * multiplier;
    }
    hash ^= load_prefix(bytes + at, group.size - at);
    group.key = (hash ^ hash >> 32) * multiplier >> 32;
    size_t mask = groups->slots.count - 1;
    size_t slot = (size_t)group.key & mask;
    for (; groups->slots.items[slot]; slot = (slot + 1) & mask) {
        const baseline_group *other = &groups->list.items[groups->slots.items[slot] - 1];
        if (other->key == group.key && is_same_group(stream, other, &group, 0)) {
            return other->offset;
        }
    }
    BENCH_PUSH(groups->list, group);
    groups->slots.items[slot] = (uint32_t)groups->list.count;
    if (groups->list.count > mask / 4) {
        rebuild_slots(groups, groups->slots.count * 4);
    }
    return group.offset;
}

#endif
