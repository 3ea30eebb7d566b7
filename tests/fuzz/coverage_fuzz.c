/* An input that starts as ELF does is read as a mapping. Any other is a profile for a fixed one. */
#include "fuzz/checks.h"
#include "support/support.h"

#include <scopepack/coverage.h>
#include <stdlib.h>
#include <string.h>

/* A few bytes can name a counter so late that its profile would take long to write. */
enum { MAX_COUNTERS_TO_WRITE = 4096 };

static void add_counts(spk_coverage *coverage, const void *profile, size_t size, bool must_work) {
    spk_input *input;
    require(spk_input_open_memory(&input, profile, size, NULL, NULL) == SPK_OK);
    require(spk_coverage_read_counts(coverage, input, NULL) == SPK_OK || !must_work);
    spk_input_close(input);
}

static void require_same_counts(spk_coverage_function *original, spk_coverage_function *copy) {
    spk_coverage_report a;
    spk_coverage_report b;
    require(!spk_coverage_evaluate(original, &a, NULL) && !spk_coverage_evaluate(copy, &b, NULL));
    require(strcmp(a.name, b.name) == 0 && a.region_count == b.region_count);
    for (size_t i = 0; i < a.region_count; i++) {
        require(memcmp(&a.regions[i].range, &b.regions[i].range, sizeof(spk_source_range)) == 0);
        require(a.regions[i].kind == b.regions[i].kind && a.regions[i].count == b.regions[i].count);
    }
}

/* What we can write, we must read back the same. */
static void write_and_read_back(spk_coverage *coverage) {
    test_output object = {0};
    test_output profile = {0};
    spk_writer to_object = test_writer(&object);
    spk_writer to_profile = test_writer(&profile);
    if (spk_coverage_write(coverage, &to_object, &to_profile, NULL, NULL) == SPK_OK) {
        spk_coverage *copy;
        require(spk_coverage_read(&copy, object.data, object.size, NULL, NULL) == SPK_OK);
        add_counts(copy, profile.data, profile.size, true);
        for (size_t i = 0; spk_coverage_function_at(coverage, i); i++) {
            require_same_counts(spk_coverage_function_at(coverage, i),
                                spk_coverage_function_at(copy, i));
        }
        spk_coverage_destroy(copy);
    }
    free(object.data);
    free(profile.data);
}

static spk_coverage *fixed_mapping(const spk_allocator *allocator) {
    spk_coverage *coverage = spk_coverage_create(NULL, allocator);
    spk_coverage_function *sign = spk_coverage_add_function(coverage, "sign", 1, "sign.src");
    spk_counter entry = spk_coverage_new_counter(sign);
    spk_counter then = spk_coverage_new_counter(sign);
    spk_coverage_add_code(sign, SPK_OWN_VIEW, (spk_source_range){1, 1, 2, 1},
                          spk_coverage_difference(sign, entry, then));
    return coverage;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    test_heap heap = {0};
    spk_allocator allocator = test_allocator(&heap);
    spk_coverage *coverage;
    if (size > 0 && data[0] == 0x7f) {
        spk_coverage_read(&coverage, data, size, &allocator, NULL);
    } else {
        coverage = fixed_mapping(&allocator);
        add_counts(coverage, data, size, false);
    }
    size_t counters = 0;
    for (size_t i = 0; spk_coverage_function_at(coverage, i); i++) {
        spk_coverage_report report;
        require(!spk_coverage_evaluate(spk_coverage_function_at(coverage, i), &report, NULL));
        counters += report.counter_count;
    }
    if (coverage && counters <= MAX_COUNTERS_TO_WRITE) {
        write_and_read_back(coverage);
    }
    spk_coverage_destroy(coverage);
    require(heap.live_bytes == 0);
    return 0;
}
