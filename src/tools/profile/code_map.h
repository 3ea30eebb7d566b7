/* Which unit lay at an address at a given time. A lookup takes logarithmic steps, however often
 * the address was reused. */
#ifndef SPKI_PROFILE_CODE_MAP_H
#define SPKI_PROFILE_CODE_MAP_H

#include "base/memory.h"

typedef struct spki_code_range {
    uint64_t start, end;
    uint64_t load_time;   /* 0 if unknown */
    uint64_t unload_time; /* UINT64_MAX if unknown */
    size_t unit;
} spki_code_range;

/* A range, as listed at one node of the tree. */
typedef struct spki_code_listing {
    size_t node;
    const spki_code_range *range;
} spki_code_listing;

/* Start from zeros and an allocator, fill `ranges`, then index them. */
typedef struct spki_code_map {
    const spk_allocator *allocator;
    SPKI_ARRAY(spki_code_range) ranges;
    SPKI_ARRAY(uint64_t) bounds;            /* every start and end, sorted */
    SPKI_ARRAY(spki_code_listing) listings; /* by node, then by load time */
    SPKI_ARRAY(size_t) first_listings;      /* for each node, and one more */
} spki_code_map;

bool spki_index_code_map(spki_code_map *map); /* false when out of memory */
void spki_release_code_map(spki_code_map *map);

typedef enum spki_code_answer {
    SPKI_CODE_FOUND,
    SPKI_CODE_UNKNOWN,    /* no unit ever lay there */
    SPKI_CODE_NOT_LOADED, /* none lay there at that time */
    SPKI_CODE_AMBIGUOUS,  /* several did, and no time tells them apart */
    SPKI_CODE_ANSWER_COUNT
} spki_code_answer;

/* `time` may be null. */
spki_code_answer spki_find_code(const spki_code_map *map, uint64_t address, const uint64_t *time,
                                const spki_code_range **found);

#endif
