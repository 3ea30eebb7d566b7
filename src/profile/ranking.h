/* Sorts the first few of many items into a caller's array, with no other memory. */
#ifndef SPK_PROFILE_RANKING_H
#define SPK_PROFILE_RANKING_H

#include <stddef.h>

/* Until it is finished, `items` is a heap with the last in order on top. */
typedef struct spk_ranking {
    void *items;
    size_t capacity;
    size_t item_size;
    int (*order)(const void *a, const void *b); /* as for qsort */
    size_t offered;
} spk_ranking;

void spk_offer(spk_ranking *ranking, const void *item);

/* Returns how many were offered. */
size_t spk_finish_ranking(spk_ranking *ranking);

#endif
