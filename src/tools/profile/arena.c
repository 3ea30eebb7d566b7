#include "profile/arena.h"

enum { FIRST_BLOCK_SIZE = 1024, LARGEST_BLOCK_SIZE = 1 << 20, ALIGNMENT = 8 };

static bool add_block(spki_arena *arena, size_t needed) {
    size_t size = arena->block_size ? arena->block_size * 2 : FIRST_BLOCK_SIZE;
    size = size < LARGEST_BLOCK_SIZE ? size : LARGEST_BLOCK_SIZE;
    size = size < needed ? needed : size;
    char *block = spki_allocate(&arena->allocator, size, 1);
    if (!block) {
        return false;
    }
    arena->free = block;
    arena->room = arena->block_size = size;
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
