#include "profile/arena.h"

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 1 << 20, ALIGNMENT = 8 };

typedef struct spki_arena_block {
    struct spki_arena_block *previous;
    size_t size;
    uint64_t records[];
} arena_block;

static bool add_block(spki_arena *arena, size_t needed) {
    size_t size = arena->last ? arena->last->size * 2 : FIRST_BLOCK_SIZE;
    size = size < LARGEST_BLOCK_SIZE ? size : LARGEST_BLOCK_SIZE;
    if (size < sizeof(arena_block) + needed) {
        size = sizeof(arena_block) + needed;
    }
    arena_block *block = spki_allocate(&arena->allocator, size, 1);
    if (!block) {
        return false;
    }
    block->previous = arena->last;
    block->size = size;
    arena->last = block;
    arena->free = (char *)block->records;
    arena->room = size - sizeof *block;
    return true;
}

void *spki_arena_take(spki_arena *arena, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (SPKI_UNLIKELY(size > arena->room) && !add_block(arena, size)) {
        return NULL;
    }
    void *record = arena->free;
    arena->free += size;
    arena->room -= size;
    return record;
}

void spki_arena_release(spki_arena *arena) {
    while (arena->last) {
        arena_block *block = arena->last;
        arena->last = block->previous;
        spki_release(&arena->allocator, block, block->size, 1);
    }
}
