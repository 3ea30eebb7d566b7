#include "queries.h"

#include <stdlib.h>

void shuffle_queries(query_list *queries, uint64_t *seed) {
    for (size_t left = queries->count; left > 1; left--) {
        query *drawn = &queries->items[draw_below(seed, left)];
        query last = queries->items[left - 1];
        queries->items[left - 1] = *drawn;
        *drawn = last;
    }
}

query_list list_queries(const workload *work, query_order order, bool with_maps_only) {
    query_list queries = {0};
    SPKI_ARRAY(spki_ir_span) units = {0}; /* those with a query, as spans of `queries` */
    for (uint32_t unit = 0; unit < work->units.count; unit++) {
        spki_ir_span sites = work->units.items[unit].sites;
        uint32_t first = (uint32_t)queries.count;
        for (uint32_t i = 0; i < sites.count; i++) {
            const spki_ir_site *site = &work->ir.sites.items[sites.first + i];
            if (site->has_map || !with_maps_only) {
                BENCH_PUSH(queries, (query){unit, site->pc});
            }
        }
        if (queries.count > first) {
            BENCH_PUSH(units, (spki_ir_span){first, (uint32_t)queries.count - first});
        }
    }
    uint64_t seed = 1;
    if (order == SHUFFLED) {
        shuffle_queries(&queries, &seed);
    } else if (order == UNIT_DRAWN_FIRST && units.count) {
        query_list drawn = {0};
        while (drawn.count < queries.count) {
            spki_ir_span unit = units.items[draw_below(&seed, units.count)];
            BENCH_PUSH(drawn, queries.items[unit.first + draw_below(&seed, unit.count)]);
        }
        free(queries.items);
        queries = drawn;
    }
    free(units.items);
    return queries;
}
