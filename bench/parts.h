/* The parts of the benchmark. Each adds its figures to a JSON object, from which the table and the
 * chart are drawn. docs/benchmarks.md lists the keys. */
#ifndef SPK_BENCH_PARTS_H
#define SPK_BENCH_PARTS_H

#include "timing.h"
#include "workload.h"

/* Exits if the two sides answer any read differently. False, after a warning, if the baseline's
 * recorder does not reproduce HotSpot's bytes. */
bool check_workload(const workload *work, json_t *results);

void put_totals(const workload *work, json_t *results);

void measure_sizes(const workload *work, json_t *results);
void measure_recording(const workload *work, const timing_plan *plan, json_t *results);
void measure_reads(const workload *work, const timing_plan *plan, json_t *results);
void measure_deopt(const workload *work, const timing_plan *plan, json_t *results);

/* For a file of units too. Exits if the sides fill their slots differently. */
void measure_exits(const workload *work, const timing_plan *plan, bool is_timed, json_t *results);

/* The stacks in the file at `path` are of the units of `work`. Exits if the sides disagree. */
void measure_stacks(const char *path, const workload *work, const timing_plan *plan, bool is_timed,
                    json_t *results);

/* On generated units, of up to `most_sites` sites. */
json_t *measure_scale(uint32_t most_sites, const timing_plan *plan);

/* In the order of the table. It ends with null. */
extern const char *const timed_keys[];

void print_tables(json_t *results);
void draw_chart(json_t *results, FILE *file);

#endif
