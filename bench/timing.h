/* Times two sides in turn, round after round. */
#ifndef SPK_BENCH_TIMING_H
#define SPK_BENCH_TIMING_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

enum { BASELINE_SIDE, OUR_SIDE, SIDE_COUNT, MAX_ROUNDS = 1000 };

typedef struct timing_plan {
    const char *only; /* one measure's key, or null for all */
    bool skip_side[SIDE_COUNT];
    unsigned rounds; /* 0 for as many as fit the measure's share of the time */
} timing_plan;

typedef void pass_function(void *context);

typedef struct measure {
    const char *key;
    pass_function *passes[SIDE_COUNT]; /* the baseline's may be null */
    void *context;
    size_t sites; /* that one pass handles */
} measure;

bool is_planned(const timing_plan *plan, const char *key);

/* Adds KEY_ns and KEY_baseline_ns, the median time a site. With both sides it adds KEY, the median
 * of the rounds' ratios, and KEY_low and KEY_high, their quartiles. */
void run_measure(const measure *what, const timing_plan *plan, json_t *results);

/* The same, but `prepare` runs before each pass of ours, and is not timed. It may be null. */
void run_prepared_measure(const measure *what, pass_function *prepare, const timing_plan *plan,
                          json_t *results);

#endif
