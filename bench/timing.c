#include "timing.h"

#include "cli/report.h"
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FEWEST_ROUNDS = 5, MOST_ROUNDS = 21 };
static const double budget_ns = 5e8;        /* for each measure */
static const double shortest_turn_ns = 2e6; /* a shorter pass is repeated */

bool is_planned(const timing_plan *plan, const char *key) {
    return !plan->only || strcmp(plan->only, key) == 0;
}

/* The thread's own time, which leaves out the time that other programs had the processor. */
static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_turn(const measure *what, pass_function *prepare, int side, unsigned passes) {
    double start = now_ns();
    for (unsigned i = 0; i < passes; i++) {
        if (prepare && side == OUR_SIDE) {
            double paused = now_ns();
            prepare(what->context);
            start += now_ns() - paused;
        }
        what->passes[side](what->context);
    }
    return (now_ns() - start) / passes;
}

static int compare_doubles(const void *left, const void *right) {
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void put_quartile(json_t *results, const char *key, const char *suffix, double *samples,
                         unsigned count, unsigned quartile) {
    char full_key[64];
    snprintf(full_key, sizeof full_key, "%s%s", key, suffix);
    qsort(samples, count, sizeof *samples, compare_doubles);
    unsigned quarters = (count - 1) * quartile;
    put_figure(results, full_key, (samples[quarters / 4] + samples[(quarters + 3) / 4]) / 2);
}

void run_measure(const measure *what, const timing_plan *plan, json_t *results) {
    run_prepared_measure(what, NULL, plan, results);
}

void run_prepared_measure(const measure *what, pass_function *prepare, const timing_plan *plan,
                          json_t *results) {
    static const char *const suffixes[SIDE_COUNT] = {"_baseline_ns", "_ns"};
    if (!is_planned(plan, what->key) || what->sites == 0) {
        return;
    }
    bool runs[SIDE_COUNT];
    double warm_up_ns = 1;
    for (int side = 0; side < SIDE_COUNT; side++) {
        runs[side] = what->passes[side] && !plan->skip_side[side];
        warm_up_ns += runs[side] ? time_turn(what, prepare, side, 1) : 0;
    }
    unsigned passes = plan->rounds ? 1 : 1 + (unsigned)(shortest_turn_ns / (warm_up_ns + 100));
    double times[SIDE_COUNT][MAX_ROUNDS], ratios[MAX_ROUNDS];
    double start = now_ns();
    unsigned rounds = 0;
    do {
        cli_progress(what->key, rounds, plan->rounds ? plan->rounds : MOST_ROUNDS);
        for (int side = 0; side < SIDE_COUNT; side++) {
            times[side][rounds] =
                runs[side] ? time_turn(what, prepare, side, passes) / (double)what->sites : 1;
        }
        ratios[rounds] = times[BASELINE_SIDE][rounds] / times[OUR_SIDE][rounds];
        rounds++;
    } while (plan->rounds ? rounds < plan->rounds
                          : rounds < FEWEST_ROUNDS ||
                                (rounds < MOST_ROUNDS && now_ns() - start < budget_ns));
    if (runs[BASELINE_SIDE] && runs[OUR_SIDE]) {
        put_quartile(results, what->key, "", ratios, rounds, 2);
        put_quartile(results, what->key, "_low", ratios, rounds, 1);
        put_quartile(results, what->key, "_high", ratios, rounds, 3);
    }
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (runs[side]) {
            put_quartile(results, what->key, suffixes[side], times[side], rounds, 2);
        }
    }
}
