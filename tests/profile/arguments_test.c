/* Null objects, structs with no size, and arrays that are too short. */
#include "profile_support.h"

Test(arguments, a_null_profile_is_out_of_memory_or_empty) {
    spk_profile *real = profile_from("f:1:0\n");
    spk_samples *function;
    spk_check_result result;
    spk_writer writer = test_writer(&(test_output){0});
    cr_assert_eq(spk_profile_add_function(NULL, "f", &function), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_add_context(NULL, NULL, 0, "f", &function), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_add_name(NULL, "f"), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_merge(NULL, real, 1, NULL), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_merge(real, NULL, 1, NULL), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_write(NULL, SPK_PROFILE_TEXT, &writer, NULL), SPK_ERROR_MEMORY);
    cr_assert_eq(spk_profile_check(NULL, NULL, &result, NULL), SPK_ERROR_MEMORY);
    cr_assert_null(spk_profile_find(NULL, "f"));
    cr_assert_eq(spk_profile_functions(NULL, &function, 1), 0);
    spk_profile_destroy(real);
}

static void expect_misuse(spk_status status, const spk_error *error, const char *text) {
    cr_assert(status == SPK_ERROR_MISUSE && strstr(error->message, text), "%s", error->message);
}

Test(arguments, a_null_writer_or_a_forgotten_size_is_misuse) {
    spk_profile *profile = profile_from("f:1:0\n");
    const spk_samples *function = spk_profile_find(profile, "f");
    spk_writer unsized = test_writer(&(test_output){0});
    unsized.struct_size = 0;
    spk_error error = {0};
    for (int format = SPK_PROFILE_TEXT; format <= SPK_PROFILE_FOLDED; format++) {
        expect_misuse(spk_profile_write(profile, format, NULL, &error), &error, "writer is null");
        expect_misuse(spk_profile_write(profile, format, &unsized, &error), &error, "struct_size");
    }
    expect_misuse(spk_samples_print(function, 1, true, NULL, &error), &error, "writer is null");
    expect_misuse(spk_samples_print(function, 1, true, &unsized, &error), &error, "struct_size");
    spk_check_options options = {.factor = 3};
    spk_check_result result;
    expect_misuse(spk_profile_check(profile, &options, &result, &error), &error,
                  "sizeof(spk_check_options)");
    spk_profile_destroy(profile);
}

enum { ENTRIES = 40, UNTOUCHED = 0x5A };

/* With each smaller capacity, the read gives the start of the whole list and writes no further. */
#define EXPECT_PREFIXES(type, same, read, ...)                                                     \
    for (size_t capacity = 0; capacity < ENTRIES; capacity++) {                                    \
        type all[ENTRIES], some[ENTRIES];                                                          \
        memset(some, UNTOUCHED, sizeof some);                                                      \
        bool agree = read(__VA_ARGS__, all, ENTRIES) == ENTRIES &&                                 \
                     read(__VA_ARGS__, some, capacity) == ENTRIES;                                 \
        for (size_t i = 0; agree && i < capacity; i++) {                                           \
            agree = (same);                                                                        \
        }                                                                                          \
        cr_assert(agree &&*(uint8_t *)&some[capacity] == UNTOUCHED, "%zu", capacity);              \
    }

typedef spk_samples *samples_pointer;

Test(arguments, a_short_array_gets_the_first_entries) {
    spk_profile *profile = spk_profile_create(NULL), *with_contexts = spk_profile_create(NULL);
    spk_samples *first = function_in(profile, "f0"), *called;
    spk_call_site callers[ENTRIES];
    uint64_t seed = 1;
    for (uint32_t i = 0; i < ENTRIES; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%u", i);
        spk_samples_add_total(function_in(profile, name), random_below(&seed, 20), 1);
        spk_samples_add_body(first, at_line(i), i, 1);
        spk_samples_add_target(first, at_line(0), name, random_below(&seed, 20), 1);
        callee_in(first, i % 3, name);
        callers[i] = (spk_call_site){"caller", at_line(i)};
    }
    cr_assert_eq(spk_profile_add_context(with_contexts, callers, ENTRIES, "f", &called), SPK_OK);
    EXPECT_PREFIXES(samples_pointer, some[i] == all[i], spk_profile_functions, profile)
    EXPECT_PREFIXES(samples_pointer, some[i] == all[i], spk_samples_callees, first, NULL)
    EXPECT_PREFIXES(spk_target, some[i].name == all[i].name, spk_samples_targets, first, at_line(0))
    EXPECT_PREFIXES(spk_body, some[i].count == i, spk_samples_bodies, first)
    EXPECT_PREFIXES(spk_call_site, some[i].location.line == i, spk_samples_context, called)
    spk_profile_destroy(profile);
    spk_profile_destroy(with_contexts);
}
