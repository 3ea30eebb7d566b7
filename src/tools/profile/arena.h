/* Memory for the many small records of a profile, which are all released together. */
#ifndef SPKI_PROFILE_ARENA_H
#define SPKI_PROFILE_ARENA_H

#include "base/memory.h"

typedef struct spki_arena {
    spk_allocator allocator;
    struct spki_arena_block *last;
    char *free;
    size_t room;
} spki_arena;

/* Aligned to 8 and not cleared. Null when out of memory. */
void *spki_arena_take(spki_arena *arena, size_t size);
void spki_arena_release(spki_arena *arena);

#endif
