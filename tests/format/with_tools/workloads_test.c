/* The plain decoder and the library's reader find the same units in the benchmark's workloads. */
#include "format/agreement.h"

#include <scopepack/hotspot.h>

static spk_status check_unit(void *context, const spk_unit_info *info, spk_recorder *recorder,
                             spk_error *error) {
    (void)info;
    (void)error;
    int *unit_count = context;
    plain_forms forms = {0};
    blob packed = finish_blob(recorder);
    const char *fault = disagreement(packed, &forms);
    cr_assert_null(fault, "unit %d: %s", *unit_count, fault);
    free(packed.bytes);
    ++*unit_count;
    return SPK_OK;
}

typedef enum workload_kind { CAPTURE, UNITS } workload_kind;

static void check_workload(const char *path, workload_kind kind, int expected_units) {
    spk_input *input;
    spk_error error = {0};
    cr_assert_eq(spk_input_open(&input, path, NULL, &error), SPK_OK, "%s", error.message);
    spk_recorder *recorder = spk_recorder_create(NULL);
    int units = 0;
    spk_status status =
        kind == CAPTURE ? spk_hotspot_read(input, recorder, check_unit, &units, NULL, NULL, &error)
                        : spk_text_read(input, recorder, check_unit, &units, NULL, &error);
    cr_assert_eq(status, SPK_OK, "%s", error.message);
    cr_assert_eq(units, expected_units);
    spk_recorder_destroy(recorder);
    spk_input_close(input);
}

#define CORPUS SOURCE_DIR "/bench/corpus/"

Test(agreement, every_unit_of_javac) {
    check_workload(CORPUS "javac-25.capture.jsonl.gz", CAPTURE, 7735);
}

Test(agreement, every_unit_of_h2) {
    check_workload(CORPUS "h2-17.capture.jsonl.gz", CAPTURE, 3694);
}

Test(agreement, every_unit_of_h2_with_profiling) {
    check_workload(CORPUS "h2-25-profiling.capture.jsonl.gz", CAPTURE, 3839);
}

Test(agreement, every_unit_of_clojure) {
    check_workload(CORPUS "clojure-21.capture.jsonl.gz", CAPTURE, 3437);
}

Test(agreement, every_unit_of_v8) {
    check_workload(CORPUS "v8-tsc.jsonl.gz", UNITS, 1554);
}
