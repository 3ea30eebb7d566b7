/* Deoptimizes each safepoint from a frame of zeros, for a host that does next to nothing. */
#include "idle_host.h"
#include "parts.h"
#include "queries.h"

#include <stdlib.h>

enum { VECTOR_WIDTH = 64, REGISTER_COUNT = UINT16_MAX + 1 };

typedef struct deoptimizing {
    const workload *work;
    query_list queries;
    spk_machine machine;
    spk_deopt *deopt;
} deoptimizing;

static void pass_deopt(void *context) {
    deoptimizing *run = context;
    for (size_t i = 0; i < run->queries.count; i++) {
        query at = run->queries.items[i];
        spk_unit unit;
        spk_error error;
        spk_open(&unit, run->work->blobs[at.unit].data, run->work->blobs[at.unit].size);
        if (spk_deopt_run(run->deopt, &unit, spk_find_site(&unit, at.pc), &run->machine, &error)) {
            bench_fail(run->work->path, "unit %u, pc %u: %s", at.unit, at.pc, error.message);
        }
    }
}

static size_t largest_frame(const spki_ir *ir) {
    size_t size = 0;
    for (size_t i = 0; i < ir->values.count; i++) {
        const spk_value *value = &ir->values.items[i];
        size = value->kind == SPK_STACK && value->index > size ? value->index : size;
    }
    return size + VECTOR_WIDTH;
}

void measure_deopt(const workload *work, const timing_plan *plan, json_t *results) {
    static const spk_type_info types[256] = {
        [SPK_WORD] = {.width = HOTSPOT_SLOT_SIZE}, [SPK_HOTSPOT_VECTOR] = {.width = VECTOR_WIDTH}};
    if (!is_planned(plan, "deopt") || plan->skip_side[OUR_SIDE]) {
        return;
    }
    uint8_t *frame = bench_allocate(largest_frame(&work->ir), 1);
    spk_register *registers = bench_allocate(REGISTER_COUNT, sizeof *registers);
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        registers[i] = (spk_register){.data = frame, .size = VECTOR_WIDTH};
    }
    heap_counts counts = {0};
    spk_allocator allocator = counting_allocator(&counts);
    deoptimizing run = {.work = work,
                        .queries = list_queries(work, SHUFFLED, true),
                        .machine = {.struct_size = sizeof run.machine,
                                    .frame_base = (uintptr_t)frame,
                                    .registers = registers,
                                    .register_count = REGISTER_COUNT,
                                    .types = types},
                        .deopt = spk_deopt_create(&idle_host, &allocator)};
    pass_deopt(&run);
    size_t first_pass = counts.allocations;
    run_measure(&(measure){"deopt", {NULL, pass_deopt}, &run, run.queries.count}, plan, results);
    put_count(results, "deopt_warm_allocations", counts.allocations - first_pass);
    spk_deopt_destroy(run.deopt);
    free(run.queries.items);
    free(registers);
    free(frame);
}
