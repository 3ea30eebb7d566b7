#include "profile_support.h"

spk_status try_read(spk_profile **profile, const void *data, size_t size,
                    const spk_allocator *allocator, spk_error *error) {
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, data, size, NULL, NULL), SPK_OK);
    spk_status status = spk_profile_read(profile, input, allocator, error);
    spk_input_close(input);
    cr_assert_eq(*profile != NULL, status == SPK_OK);
    return status;
}

spk_profile *profile_from(const char *text) {
    spk_profile *profile;
    spk_error error = {0};
    spk_status status = try_read(&profile, text, strlen(text), NULL, &error);
    cr_assert_eq(status, SPK_OK, "%s", error.message);
    return profile;
}

test_output written(const spk_profile *profile, spk_profile_format format) {
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    spk_error error = {0};
    spk_status status = spk_profile_write(profile, format, &writer, &error);
    cr_assert_eq(status, SPK_OK, "%s", error.message);
    return output;
}

void expect_written(const spk_profile *profile, spk_profile_format format, const char *wanted) {
    test_output output = written(profile, format);
    const char *got = output.data ? output.data : "";
    cr_expect(strcmp(got, wanted) == 0, "got:\n%s\nwanted:\n%s", got, wanted);
    free(output.data);
}

/* These two are called in long loops, where Criterion's assertions are slow. */

spk_samples *function_in(spk_profile *profile, const char *name) {
    spk_samples *function;
    if (spk_profile_add_function(profile, name, &function) != SPK_OK) {
        cr_assert_fail("cannot add %s", name);
    }
    return function;
}

spk_samples *callee_in(spk_samples *caller, uint32_t line, const char *name) {
    spk_samples *callee;
    if (spk_samples_add_callee(caller, at_line(line), name, &callee) != SPK_OK) {
        cr_assert_fail("cannot add %s", name);
    }
    return callee;
}

test_output test_file(const char *path) {
    enum { LARGEST = 1 << 16 };
    char full_path[4096];
    snprintf(full_path, sizeof full_path, "%s/%s", TESTS_FOLDER, path);
    FILE *file = fopen(full_path, "rb");
    cr_assert_not_null(file, "%s", full_path);
    test_output content = {.data = calloc(LARGEST + 1, 1)};
    content.size = fread(content.data, 1, LARGEST, file);
    fclose(file);
    return content;
}
