/* Which unit lay at an address at a given time. A lookup takes logarithmic steps, however often
 * the address was reused. */
#ifndef SPKI_PROFILE_CODE_HISTORY_H
#define SPKI_PROFILE_CODE_HISTORY_H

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

/* Start from zeros, set the first two fields, fill `ranges`, then index them. */
typedef struct spki_code_history {
    const spk_allocator *allocator;
    uint64_t
        lateness; /* where nothing else lies, code counts from this long before its load time */
    SPKI_ARRAY(spki_code_range) ranges;
    SPKI_ARRAY(uint64_t) bounds;            /* every start and end, sorted */
    SPKI_ARRAY(spki_code_listing) listings; /* by node, then by load time */
    SPKI_ARRAY(size_t) first_listings;      /* for each node, and one more */
} spki_code_history;

bool spki_index_code_history(spki_code_history *history); /* false when out of memory */
void spki_release_code_history(spki_code_history *history);

typedef enum spki_code_answer {
    SPKI_CODE_FOUND,
    SPKI_CODE_UNKNOWN,    /* no unit ever lay there */
    SPKI_CODE_NOT_LOADED, /* none lay there at that time */
    SPKI_CODE_AMBIGUOUS,  /* several did, and no time tells them apart */
    SPKI_CODE_ANSWER_COUNT
} spki_code_answer;

typedef struct spki_code_finding {
    spki_code_answer answer;
    const spki_code_range *range; /* for SPKI_CODE_FOUND */
    uint64_t from, until;         /* the answer is the same from this time on, and before that */
} spki_code_finding;

/* `time` may be null. */
spki_code_finding spki_find_code(const spki_code_history *history, uint64_t address,
                                 const uint64_t *time);

#endif
