/* What all of the benchmark needs. Unlike the library, it exits when memory runs out. */
#ifndef SPK_BENCH_SUPPORT_H
#define SPK_BENCH_SUPPORT_H

#include "base/memory.h"

#include <jansson.h>
#include <scopepack/input.h>
#include <scopepack/recorder.h>

/* `path` may be null. */
_Noreturn void bench_fail(const char *path, const char *format, ...) SPKI_PRINTF(2, 3);
_Noreturn void bench_report(const char *path, const spk_error *error);

spk_input *open_input(const char *path); /* close it with cli_close_input */

/* malloc, for code that takes an allocator. Release with free. */
const spk_allocator *bench_heap(void);
void *bench_allocate(size_t count, size_t item_size); /* zeroed */
void bench_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

#define BENCH_RESERVE(array, needed)                                                               \
    (SPKI_LIKELY((needed) <= (array).capacity)                                                     \
         ? (void)0                                                                                 \
         : bench_grow(&(array).items, &(array).capacity, needed, sizeof *(array).items))

#define BENCH_PUSH(array, ...)                                                                     \
    (BENCH_RESERVE(array, (array).count + 1), (array).items[(array).count++] = (__VA_ARGS__))

typedef struct heap_counts {
    size_t allocations, live_bytes, peak_bytes;
} heap_counts;

spk_allocator counting_allocator(heap_counts *counts);

/* Finishes the unit, and returns the blob's size. */
size_t finish_blob(spk_recorder *recorder);

/* The same sequence on every machine. */
uint32_t draw_below(uint64_t *state, size_t bound);

/* These add to the results. A figure that is not finite, as of an empty workload, is left out. */
void put_figure(json_t *results, const char *key, double figure);
void put_count(json_t *results, const char *key, uint64_t count);

static inline size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

static inline double ratio(uint64_t numerator, uint64_t denominator) {
    return (double)numerator / (double)denominator;
}

#endif
