#include "support.h"

#include "cli/command.h"
#include "cli/input.h"
#include "cli/report.h"

#include <math.h>
#include <stdlib.h>

void bench_fail(const char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    cli_vreport(path, 0, "", format, arguments);
    va_end(arguments);
    _Exit(CLI_FAILED);
}

void bench_report(const char *path, const spk_error *error) {
    _Exit(cli_report(path, error));
}

spk_input *open_input(const char *path) {
    spk_input *input = cli_open_input(path);
    if (!input) {
        _Exit(CLI_FAILED);
    }
    return input;
}

const spk_allocator *bench_heap(void) {
    static spk_allocator heap;
    if (!heap.allocate) {
        heap = spki_allocator_or_libc(NULL);
    }
    return &heap;
}

void *bench_allocate(size_t count, size_t item_size) {
    void *block = calloc(count ? count : 1, item_size);
    if (!block) {
        bench_fail(NULL, "out of memory");
    }
    return block;
}

void bench_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (!spki_grow(bench_heap(), items, capacity, needed, item_size)) {
        bench_fail(NULL, "out of memory");
    }
}

static void *counted_resize(void *context, void *block, size_t old_size, size_t new_size) {
    heap_counts *counts = context;
    counts->allocations++;
    counts->live_bytes += new_size - old_size;
    if (counts->live_bytes > counts->peak_bytes) {
        counts->peak_bytes = counts->live_bytes;
    }
    return realloc(block, new_size);
}

static void *counted_allocate(void *context, size_t size) {
    return counted_resize(context, NULL, 0, size);
}

static void counted_release(void *context, void *block, size_t size) {
    heap_counts *counts = context;
    counts->live_bytes -= size;
    free(block);
}

spk_allocator counting_allocator(heap_counts *counts) {
    return (spk_allocator){sizeof(spk_allocator), counts, counted_allocate, counted_release,
                           counted_resize};
}

size_t finish_blob(spk_recorder *recorder) {
    size_t size;
    if (spk_finish(recorder, &size) != SPK_OK) {
        bench_report(NULL, spk_recorder_error(recorder));
    }
    return size;
}

uint32_t draw_below(uint64_t *state, size_t bound) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)((*state >> 32) * bound >> 32);
}

void put_figure(json_t *results, const char *key, double figure) {
    if (isfinite(figure)) {
        json_object_set_new(results, key, json_real(figure));
    }
}

void put_count(json_t *results, const char *key, uint64_t count) {
    json_object_set_new(results, key, json_integer((json_int_t)count));
}
