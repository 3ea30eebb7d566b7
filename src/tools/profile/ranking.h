/* Sorts the first few of many items into a caller's array, with no other memory. */
#ifndef SPKI_PROFILE_RANKING_H
#define SPKI_PROFILE_RANKING_H

#include <stddef.h>

/* Until it is finished, `items` is a heap with the last in order on top. */
typedef struct spki_ranking {
    void *items;
    size_t capacity;
    size_t item_size;
    int (*order)(const void *a, const void *b); /* as for qsort */
    size_t offered;
} spki_ranking;

void spki_offer(spki_ranking *ranking, const void *item);

/* Returns how many were offered. */
size_t spki_finish_ranking(spki_ranking *ranking);

#endif
