#include "reads.h"

#include "support.h"

#include <stdlib.h>

answers allocate_answers(size_t most_entries) {
    enum { SPARE = 256 }; /* a VM's buffers are seldom just large enough */
    size_t capacity = most_entries + SPARE;
    return (answers){.site = {.capacity = capacity,
                              .frames = bench_allocate(capacity, sizeof(spk_frame)),
                              .values = bench_allocate(capacity, sizeof(spk_value)),
                              .monitors = bench_allocate(capacity, sizeof(spk_monitor)),
                              .nodes = bench_allocate(capacity, sizeof(spk_node)),
                              .args = bench_allocate(capacity, sizeof(spk_value)),
                              .node_ids = bench_allocate(capacity, sizeof(uint32_t))},
                     .calls = bench_allocate(capacity, sizeof(spk_call)),
                     .roots = bench_allocate(capacity, sizeof(spk_root))};
}

void release_answers(answers *out) {
    free(out->site.frames);
    free(out->site.values);
    free(out->site.monitors);
    free(out->site.nodes);
    free(out->site.args);
    free(out->site.node_ids);
    free(out->calls);
    free(out->roots);
}
