#include "parts.h"

#include <stdlib.h>

#ifdef BENCH_HAS_MIMALLOC
#include <dlfcn.h>
#include <scopepack/mimalloc.h>
#include <string.h>
#endif

typedef struct recording {
    const workload *work;
    baseline_recorder *baseline;
    spk_recorder *ours;
    SPKI_ARRAY(uint8_t) out; /* each side copies each unit to its start */
} recording;

static void pass_baseline_record(void *context) {
    recording *record = context;
    for (size_t i = 0; i < record->work->units.count; i++) {
        baseline_unit unit;
        size_t size = record_baseline_unit(record->work, i, record->baseline, record->out.items,
                                           record->out.capacity, &unit);
        BENCH_RESERVE(record->out, size); /* it grows in the pass that warms up */
    }
}

static void record_and_copy(recording *record, size_t index, spk_recorder *recorder) {
    record_unit(record->work, index, recorder);
    size_t size = finish_blob(recorder);
    BENCH_RESERVE(record->out, size);
    spk_copy_blob(recorder, record->out.items, size);
}

static void pass_record(void *context) {
    recording *record = context;
    for (size_t i = 0; i < record->work->units.count; i++) {
        record_and_copy(record, i, record->ours);
    }
}

static void time_against(recording *record, const char *key, baseline_sharing sharing,
                         const timing_plan *plan, json_t *results) {
    record->baseline = baseline_recorder_create(sharing);
    record->ours = spk_recorder_create(NULL);
    measure what = {key, {pass_baseline_record, pass_record}, record, record->work->ir.sites.count};
    run_measure(&what, plan, results);
    spk_recorder_destroy(record->ours);
    baseline_recorder_destroy(record->baseline);
}

static void count_memory(recording *record, json_t *results) {
    heap_counts counts = {0};
    spk_allocator allocator = counting_allocator(&counts);
    record->ours = spk_recorder_create(&allocator);
    pass_record(record);
    size_t first_pass = counts.allocations;
    pass_record(record);
    put_count(results, "recorder_first_allocations", first_pass);
    put_count(results, "recorder_warm_allocations", counts.allocations - first_pass);
    put_count(results, "recorder_peak_bytes", counts.peak_bytes);
    spk_recorder_destroy(record->ours);
}

/* ---- libc against mimalloc. A warm recorder calls neither, so each unit gets a new one. ---- */

#ifdef BENCH_HAS_MIMALLOC

/* mimalloc has replaced this program's malloc, so libc's own is looked up by name. */
static struct {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*realloc)(void *block, size_t size);
} libc;

static bool find_libc(void) {
    void *library = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return false;
    }
    void *symbols[] = {dlsym(library, "malloc"), dlsym(library, "free"), dlsym(library, "realloc")};
    _Static_assert(sizeof symbols == sizeof libc, "as POSIX requires of function pointers");
    memcpy(&libc, symbols, sizeof libc);
    dlclose(library);
    return true;
}

static void *libc_allocate(void *context, size_t size) {
    (void)context;
    return libc.malloc(size);
}

static void libc_release(void *context, void *block, size_t size) {
    (void)context, (void)size;
    libc.free(block);
}

static void *libc_resize(void *context, void *block, size_t old_size, size_t new_size) {
    (void)context, (void)old_size;
    return libc.realloc(block, new_size);
}

static void record_with_new_recorders(recording *record, const spk_allocator *allocator) {
    for (size_t i = 0; i < record->work->units.count; i++) {
        spk_recorder *recorder = spk_recorder_create(allocator);
        record_and_copy(record, i, recorder);
        spk_recorder_destroy(recorder);
    }
}

static void pass_libc(void *context) {
    spk_allocator allocator = {sizeof allocator, NULL, libc_allocate, libc_release, libc_resize};
    record_with_new_recorders(context, &allocator);
}

static void pass_mimalloc(void *context) {
    record_with_new_recorders(context, spk_mimalloc_allocator());
}

#endif

void measure_recording(const workload *work, const timing_plan *plan, json_t *results) {
    recording record = {.work = work};
    time_against(&record, "record", BASELINE_SORTED, plan, results);
    time_against(&record, "record_hashed", BASELINE_HASHED, plan, results);
#ifdef BENCH_HAS_MIMALLOC
    if (find_libc()) {
        measure what = {"mimalloc", {pass_libc, pass_mimalloc}, &record, work->ir.sites.count};
        run_measure(&what, plan, results);
    }
#endif
    if (is_planned(plan, "memory")) {
        count_memory(&record, results);
    }
    free(record.out.items);
}
