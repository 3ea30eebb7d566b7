#include "profile/stack_set.h"

#include <stdlib.h>

bool spki_number_frame(spki_stack_set *set, spki_named_frame frame, uint32_t *number) {
    if (!SPKI_RESERVE(set->allocator, set->key, frame.name.size + 1)) {
        return false;
    }
    memcpy(set->key.items, frame.name.data, frame.name.size);
    set->key.items[frame.name.size] = (char)frame.kind;
    return spki_pool_intern(set->allocator, &set->frame_keys,
                            (spk_bytes){set->key.items, frame.name.size + 1}, number);
}

bool spki_add_stack(spki_stack_set *set, spki_weighted_stack stack) {
    uint32_t number;
    if (!SPKI_RESERVE(set->allocator, set->stacks, set->stacks.count + 1) ||
        !spki_pool_intern(set->allocator, &set->stack_keys,
                          (spk_bytes){stack.frames, stack.depth * sizeof *stack.frames}, &number)) {
        return false;
    }
    if (number == set->stacks.count) {
        set->stacks.items[set->stacks.count++] = (spki_weighted_stack){0};
    }
    set->stacks.items[number].weight += stack.weight;
    set->total += stack.weight;
    return true;
}

/* ---- Sorting ---- */

typedef struct numbered_frame {
    spki_named_frame frame;
    uint32_t number;
} numbered_frame;

static int compare_sizes(size_t a, size_t b) {
    return (a > b) - (a < b);
}

static int order_frames(const void *left, const void *right) {
    const spki_named_frame *a = left, *b = right;
    int order = memcmp(a->name.data, b->name.data,
                       a->name.size < b->name.size ? a->name.size : b->name.size);
    order = order != 0 ? order : compare_sizes(a->name.size, b->name.size);
    return order != 0 ? order : compare_sizes(a->kind, b->kind);
}

static int order_stacks(const void *left, const void *right) {
    const spki_weighted_stack *a = left, *b = right;
    for (size_t i = 0; i < a->depth && i < b->depth; i++) {
        if (a->frames[i] != b->frames[i]) {
            return compare_sizes(a->frames[i], b->frames[i]);
        }
    }
    return compare_sizes(a->depth, b->depth);
}

static void sort_frames(spki_stack_set *set, numbered_frame *sorted, uint32_t *ranks) {
    size_t count = spki_pool_count(&set->frame_keys);
    for (size_t i = 0; i < count; i++) {
        spk_bytes key = spki_pool_string(&set->frame_keys, i);
        spki_frame_kind kind = ((const uint8_t *)key.data)[key.size - 1];
        sorted[i] = (numbered_frame){{{key.data, key.size - 1}, kind}, (uint32_t)i};
    }
    qsort(sorted, count, sizeof *sorted, order_frames);
    for (size_t i = 0; i < count; i++) {
        set->frames.items[set->frames.count++] = sorted[i].frame;
        ranks[sorted[i].number] = (uint32_t)i;
    }
}

/* Frames are numbered anew by their rank, in place, so that stacks compare as numbers. */
bool spki_sort_stacks(spki_stack_set *set) {
    size_t count = spki_pool_count(&set->frame_keys);
    if (set->stacks.count == 0) {
        return true;
    }
    numbered_frame *sorted = spki_allocate(set->allocator, count, sizeof *sorted);
    uint32_t *ranks = spki_allocate(set->allocator, count, sizeof *ranks);
    bool has_memory = sorted && ranks && SPKI_RESERVE(set->allocator, set->frames, count);
    if (has_memory) {
        sort_frames(set, sorted, ranks);
        for (size_t i = 0; i < set->stacks.count; i++) {
            spk_bytes key = spki_pool_string(&set->stack_keys, i);
            uint32_t *frames = (uint32_t *)key.data;
            spki_weighted_stack *stack = &set->stacks.items[i];
            *stack = (spki_weighted_stack){frames, key.size / sizeof *frames, stack->weight};
            for (size_t j = 0; j < stack->depth; j++) {
                frames[j] = ranks[frames[j]];
            }
        }
        qsort(set->stacks.items, set->stacks.count, sizeof *set->stacks.items, order_stacks);
    }
    spki_release(set->allocator, sorted, count, sizeof *sorted);
    spki_release(set->allocator, ranks, count, sizeof *ranks);
    return has_memory;
}

void spki_release_stack_set(spki_stack_set *set) {
    spki_pool_release(set->allocator, &set->frame_keys);
    spki_pool_release(set->allocator, &set->stack_keys);
    SPKI_RELEASE_ARRAY(set->allocator, set->key);
    SPKI_RELEASE_ARRAY(set->allocator, set->frames);
    SPKI_RELEASE_ARRAY(set->allocator, set->stacks);
}
