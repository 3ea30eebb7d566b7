/* The sites that a read visits, in the order in which it visits them. */
#ifndef SPK_BENCH_QUERIES_H
#define SPK_BENCH_QUERIES_H

#include "workload.h"

typedef struct query {
    uint32_t unit, pc;
} query;

typedef SPKI_ARRAY(query) query_list;

typedef enum query_order {
    UNIT_BY_UNIT,
    SHUFFLED,
    UNIT_DRAWN_FIRST /* as many draws as there are sites: any unit, then any of its sites */
} query_order;

void shuffle_queries(query_list *queries, uint64_t *seed);

/* The caller frees the items. */
query_list list_queries(const workload *work, query_order order, bool with_maps_only);

#endif
