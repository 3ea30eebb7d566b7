/* Profiles from and to text, for tests. Each function fails the test on an unexpected error. */
#ifndef SPK_TESTS_PROFILE_SUPPORT_H
#define SPK_TESTS_PROFILE_SUPPORT_H

#include "base/compiler.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/profile.h>
#include <stdlib.h>
#include <string.h>

static inline spk_location at_line(uint32_t line) {
    return (spk_location){line, 0};
}

spk_status try_read(spk_profile **profile, const void *data, size_t size,
                    const spk_allocator *allocator, spk_error *error);
spk_profile *profile_from(const char *text);

/* The test frees `data`. */
test_output written(const spk_profile *profile, spk_profile_format format);
void expect_written(const spk_profile *profile, spk_profile_format format, const char *wanted);

spk_samples *function_in(spk_profile *profile, const char *name);
spk_samples *callee_in(spk_samples *caller, uint32_t line, const char *name);

/* A small file, by its path under tests/. The test frees `data`. */
test_output test_file(const char *path);

#endif
