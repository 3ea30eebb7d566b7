/* What the coverage tests share. */
#ifndef SPK_TESTS_COVERAGE_HELPERS_H
#define SPK_TESTS_COVERAGE_HELPERS_H

#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/coverage.h>
#include <stdlib.h>
#include <string.h>

typedef struct written_files {
    test_output object, profile;
    size_t clamped;
} written_files;

static inline spk_source_range on_line(uint32_t line) {
    return (spk_source_range){line, 1, line, 9};
}

static inline spk_status write_files(spk_coverage *coverage, written_files *files,
                                     spk_error *error) {
    spk_writer object = test_writer(&files->object);
    spk_writer profile = test_writer(&files->profile);
    return spk_coverage_write(coverage, &object, &profile, &files->clamped, error);
}

static inline void free_files(written_files *files) {
    free(files->object.data);
    free(files->profile.data);
}

static inline spk_status read_counts(spk_coverage *coverage, const void *profile, size_t size,
                                     spk_error *error) {
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, profile, size, NULL, NULL), SPK_OK);
    spk_status status = spk_coverage_read_counts(coverage, input, error);
    spk_input_close(input);
    return status;
}

/* Writes `coverage`, and reads both files back. */
static inline spk_coverage *round_trip(spk_coverage *coverage, size_t *clamped) {
    written_files files = {0};
    spk_error error = {0};
    spk_coverage *copy = NULL;
    bool done = write_files(coverage, &files, &error) == SPK_OK &&
                !spk_coverage_read(&copy, files.object.data, files.object.size, NULL, &error) &&
                !read_counts(copy, files.profile.data, files.profile.size, &error);
    cr_assert(done, "%s", error.message);
    *clamped = files.clamped;
    free_files(&files);
    return copy;
}

static inline spk_coverage_report evaluate(const spk_coverage *coverage, const char *name) {
    spk_coverage_report report;
    spk_error error = {0};
    cr_assert_eq(spk_coverage_evaluate(spk_coverage_find_function(coverage, name), &report, &error),
                 SPK_OK, "%s", error.message);
    return report;
}

static inline void expect_error(const spk_error *error, spk_status status, const char *text) {
    cr_assert(error->status == status && strstr(error->message, text),
              "expected \"%s\", got status %d: %s", text, error->status, error->message);
}

#endif
