/* Our side of the three reads, as a VM would write them, with the results of baseline.h. */
#ifndef SPK_BENCH_READS_H
#define SPK_BENCH_READS_H

#include "baseline.h"

typedef struct answers {
    site_answer site;
    spk_call *calls;
    spk_root *roots;
} answers;

answers allocate_answers(size_t most_entries);
void release_answers(answers *out);

SPKI_INLINE size_t our_read_chain(const spk_unit *unit, uint32_t pc, answers *out) {
    return spk_read_chain(unit, spk_find_site(unit, pc), out->calls, out->site.capacity);
}

SPKI_INLINE size_t our_read_roots(const spk_unit *unit, uint32_t pc, answers *out) {
    uint64_t cursor = 0;
    return spk_read_roots(unit, spk_find_site(unit, pc), &cursor, out->roots, out->site.capacity);
}

SPKI_INLINE void our_read_frames(const spk_unit *unit, uint32_t pc, site_answer *out) {
    uint32_t site = spk_find_site(unit, pc);
    size_t capacity = out->capacity, values = 0, monitors = 0, args = 0;
    size_t frame_count = out->frame_count = spk_read_frames(unit, site, out->frames, capacity);
    for (const spk_frame *frame = out->frames; frame < out->frames + frame_count; frame++) {
        if (frame->values.count) {
            values +=
                spk_read_values(unit, &frame->values, out->values + values, capacity - values);
        }
        if (frame->monitors.count) {
            monitors +=
                spk_read_monitors(unit, frame, out->monitors + monitors, capacity - monitors);
        }
    }
    out->node_count = spk_node_count(unit, site);
    for (uint32_t i = 0; i < out->node_count; i++) {
        spk_read_node(unit, site, i, &out->nodes[i]);
        args += spk_read_values(unit, &out->nodes[i].args, out->args + args, capacity - args);
    }
}

#endif
