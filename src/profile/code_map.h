/* Which unit lay at an address at a given time. A lookup takes logarithmic steps, however often
 * the address was reused. */
#ifndef SPK_PROFILE_CODE_MAP_H
#define SPK_PROFILE_CODE_MAP_H

#include "base/memory.h"

typedef struct spk_code_range {
    uint64_t start, end;
    uint64_t load_time;   /* 0 if unknown */
    uint64_t unload_time; /* UINT64_MAX if unknown */
    size_t unit;
} spk_code_range;

/* A range, as listed at one node of the tree. */
typedef struct spk_code_listing {
    size_t node;
    const spk_code_range *range;
} spk_code_listing;

/* Start from zeros and an allocator, fill `ranges`, then index them. */
typedef struct spk_code_map {
    const spk_allocator *allocator;
    SPK_ARRAY(spk_code_range) ranges;
    SPK_ARRAY(uint64_t) bounds;           /* every start and end, sorted */
    SPK_ARRAY(spk_code_listing) listings; /* by node, then by load time */
    SPK_ARRAY(size_t) first_listings;     /* for each node, and one more */
} spk_code_map;

bool spk_index_code_map(spk_code_map *map); /* false when out of memory */
void spk_release_code_map(spk_code_map *map);

typedef enum spk_code_answer {
    SPK_CODE_FOUND,
    SPK_CODE_UNKNOWN,    /* no unit ever lay there */
    SPK_CODE_NOT_LOADED, /* none lay there at that time */
    SPK_CODE_AMBIGUOUS,  /* several did, and no time tells them apart */
    SPK_CODE_ANSWER_COUNT
} spk_code_answer;

/* `time` may be null. */
spk_code_answer spk_find_code(const spk_code_map *map, uint64_t address, const uint64_t *time,
                              const spk_code_range **found);

#endif
