#include "parts.h"
#include "queries.h"
#include "reads.h"

#include <stdlib.h>

typedef enum read_kind { FRAMES, CHAIN, ROOTS } read_kind;

typedef struct reading {
    const workload *work;
    query_list queries;
    answers out;
} reading;

/* The baseline has nothing to open, so its warm and cold passes differ only in their order. */
SPKI_INLINE void baseline_pass(reading *read, read_kind kind) {
    const baseline_unit *units = read->work->captured.items;
    const query *end = read->queries.items + read->queries.count;
    for (const query *at = read->queries.items; at < end; at++) {
        switch (kind) {
        case FRAMES: baseline_read_frames(&units[at->unit], at->pc, &read->out.site); break;
        case CHAIN: baseline_read_chain(&units[at->unit], at->pc, read->out.calls); break;
        case ROOTS: baseline_read_roots(&units[at->unit], at->pc, read->out.roots); break;
        }
    }
}

SPKI_INLINE void our_pass(reading *read, read_kind kind, bool stays_open) {
    const spk_bytes *blobs = read->work->blobs;
    const query *end = read->queries.items + read->queries.count;
    spk_unit unit;
    uint32_t opened = UINT32_MAX;
    for (const query *at = read->queries.items; at < end; at++) {
        if (!stays_open || at->unit != opened) {
            opened = at->unit;
            spk_open(&unit, blobs[opened].data, blobs[opened].size);
        }
        switch (kind) {
        case FRAMES: our_read_frames(&unit, at->pc, &read->out.site); break;
        case CHAIN: our_read_chain(&unit, at->pc, &read->out); break;
        case ROOTS: our_read_roots(&unit, at->pc, &read->out); break;
        }
    }
}

#define DEFINE_PASSES(name, kind)                                                                  \
    static void pass_baseline_##name(void *context) {                                              \
        baseline_pass(context, kind);                                                              \
    }                                                                                              \
    static void pass_cold_##name(void *context) {                                                  \
        our_pass(context, kind, false);                                                            \
    }                                                                                              \
    static void pass_warm_##name(void *context) {                                                  \
        our_pass(context, kind, true);                                                             \
    }

DEFINE_PASSES(frames, FRAMES)
DEFINE_PASSES(chain, CHAIN)
DEFINE_PASSES(roots, ROOTS)

void measure_reads(const workload *work, const timing_plan *plan, json_t *results) {
    static const struct {
        const char *key;
        pass_function *baseline, *ours;
        query_order order;
    } reads[] = {{"frames_cold", pass_baseline_frames, pass_cold_frames, SHUFFLED},
                 {"chain_cold", pass_baseline_chain, pass_cold_chain, SHUFFLED},
                 {"roots_cold", pass_baseline_roots, pass_cold_roots, SHUFFLED},
                 {"frames_warm", pass_baseline_frames, pass_warm_frames, UNIT_BY_UNIT},
                 {"chain_warm", pass_baseline_chain, pass_warm_chain, UNIT_BY_UNIT},
                 {"roots_warm", pass_baseline_roots, pass_warm_roots, UNIT_BY_UNIT},
                 {"frames_unit_first", pass_baseline_frames, pass_cold_frames, UNIT_DRAWN_FIRST},
                 {"chain_unit_first", pass_baseline_chain, pass_cold_chain, UNIT_DRAWN_FIRST},
                 {"roots_unit_first", pass_baseline_roots, pass_cold_roots, UNIT_DRAWN_FIRST}};
    reading read = {.work = work, .out = allocate_answers(work->most_entries)};
    for (size_t i = 0; i < SPKI_COUNT_OF(reads); i++) {
        if (is_planned(plan, reads[i].key)) {
            bool with_maps_only = reads[i].baseline == pass_baseline_roots;
            read.queries = list_queries(work, reads[i].order, with_maps_only);
            measure what = {
                reads[i].key, {reads[i].baseline, reads[i].ours}, &read, read.queries.count};
            run_measure(&what, plan, results);
            free(read.queries.items);
        }
    }
    release_answers(&read.out);
}
