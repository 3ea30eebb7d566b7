/* Memory for the many small records of a profile, which are all released together. */
#ifndef SPK_PROFILE_ARENA_H
#define SPK_PROFILE_ARENA_H

#include "base/memory.h"

typedef struct spk_arena {
    spk_allocator allocator;
    struct spk_arena_block *last;
    char *free;
    size_t room;
} spk_arena;

/* Aligned to 8 and not cleared. Null when out of memory. */
void *spk_arena_take(spk_arena *arena, size_t size);
void spk_arena_release(spk_arena *arena);

#endif
