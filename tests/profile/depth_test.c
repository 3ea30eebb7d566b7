/* No output grows as the square of the depth of inlining. */
#include "profile_support.h"

/* Each level has one sample of its own. */
static spk_profile *chain(size_t depth) {
    spk_profile *profile = spk_profile_create(NULL);
    spk_samples *samples = function_in(profile, "f");
    for (size_t left = depth; left > 0; left--) {
        spk_samples_add_total(samples, left, 1);
        spk_samples_add_body(samples, at_line(0), 1, 1);
        samples = left > 1 ? callee_in(samples, 1, "f") : NULL;
    }
    return profile;
}

Test(depth, a_deep_row_states_its_depth_instead_of_an_indent) {
    enum { DEPTH = 20000, MOST_BYTES_PER_LEVEL = 300 };
    spk_profile *profile = chain(DEPTH);
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    cr_assert_eq(spk_samples_print(spk_profile_find(profile, "f"), 1, true, &writer, NULL), SPK_OK);
    cr_assert(output.size < (size_t)DEPTH * MOST_BYTES_PER_LEVEL);
    cr_assert(!strstr(output.data, "[depth 40]") && strstr(output.data, " [depth 41] f (at 1)\n"));
    cr_assert_not_null(strstr(output.data, " [depth 19999] f (at 1)\n"));
    free(output.data);
    spk_profile_destroy(profile);
}

static void expect_too_deep(const spk_profile *profile, spk_profile_format format) {
    test_output output = {.fail_at = 1};
    spk_writer writer = test_writer(&output);
    spk_error error;
    cr_assert_eq(spk_profile_write(profile, format, &writer, &error), SPK_ERROR_LIMIT);
    cr_assert(output.writes == 0 && strstr(error.message, "'f' is inlined too deeply"));
}

Test(depth, text_and_folded_stacks_refuse_it_before_writing) {
    spk_profile *deep = chain(9000), *writable = chain(1000);
    expect_too_deep(deep, SPK_PROFILE_TEXT);
    expect_too_deep(deep, SPK_PROFILE_FOLDED);
    free(written(deep, SPK_PROFILE_EXTBINARY).data);
    free(written(writable, SPK_PROFILE_TEXT).data);
    free(written(writable, SPK_PROFILE_FOLDED).data);
    spk_profile_destroy(deep);
    spk_profile_destroy(writable);
}

Test(depth, a_folded_line_also_repeats_its_context) {
    enum { COUNT = 7000 };
    static spk_call_site callers[COUNT];
    spk_profile *profile = spk_profile_create(NULL);
    spk_samples *function;
    for (size_t i = 0; i < COUNT; i++) {
        callers[i].name = "g";
    }
    cr_assert_eq(spk_profile_add_context(profile, callers, COUNT, "f", &function), SPK_OK);
    for (uint32_t i = 0; i < COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "h%u", i);
        spk_samples_add_total(callee_in(function, i, name), 1, 1);
    }
    expect_too_deep(profile, SPK_PROFILE_FOLDED);
    free(written(profile, SPK_PROFILE_TEXT).data);
    spk_profile_destroy(profile);
}
