/* What function_samples.cpp cannot compare with LLVM: ownership, misuse, renaming and scale. */
#include "profile_support.h"

TestSuite(samples, .timeout = 120);

Test(samples, the_profile_keeps_its_own_copy_of_each_name) {
    spk_profile *profile = spk_profile_create(NULL);
    char *name = strdup("f");
    spk_samples *function = function_in(profile, name);
    name[0] = 'g';
    callee_in(function, 2, name);
    name[0] = 'h';
    cr_assert_eq(spk_samples_add_target(function, at_line(1), name, 5, 1), SPK_OK);
    name[0] = 'x';
    free(name);
    expect_written(profile, SPK_PROFILE_TEXT, "f:0:0\n 1: 0 h:5\n 2: g:0\n");
    spk_profile_destroy(profile);
}

Test(samples, a_name_with_a_suffix_is_another_function) {
    const char *text = "f:4:0\nf.llvm.7:3:0\nf.part.1:2:0\nf.suffix:1:0\n";
    spk_profile *from = profile_from(text);
    spk_profile *into = spk_profile_create(NULL);
    cr_assert_eq(spk_profile_merge(into, from, 1, NULL), SPK_OK);
    spk_profile_destroy(from);
    expect_written(into, SPK_PROFILE_TEXT, text);
    cr_assert_eq(spk_samples_total(spk_profile_find(into, "f.suffix")), 1);
    cr_assert_null(spk_profile_find(into, "f.other"));
    spk_profile_destroy(into);
}

Test(samples, misuse_changes_nothing) {
    const char *text = "f:1:0\n 1: g:1\n";
    spk_profile *profile = profile_from(text);
    spk_samples *f = spk_profile_find(profile, "f");
    spk_samples *g = spk_samples_find_callee(f, at_line(1), NULL);
    spk_samples *added;
    spk_location far = at_line(SPK_MAX_LINE_OFFSET + 1);
    spk_status results[] = {spk_profile_add_function(profile, "", &added),
                            spk_profile_add_function(profile, NULL, &added),
                            spk_profile_add_context(profile, NULL, 0, "f", &added),
                            spk_samples_add_body(f, far, 1, 1),
                            spk_samples_add_target(f, far, "g", 1, 1),
                            spk_samples_add_target(f, at_line(2), "", 1, 1),
                            spk_samples_add_callee(f, far, "g", &added),
                            spk_samples_merge(f, g, 1, NULL),
                            spk_samples_merge(g, f, 1, NULL),
                            spk_samples_set_name(f, "")};
    for (size_t i = 0; i < SPKI_COUNT_OF(results); i++) {
        cr_expect_eq(results[i], SPK_ERROR_MISUSE, "call %zu", i);
    }
    cr_assert_null(added);
    expect_written(profile, SPK_PROFILE_TEXT, text);
    spk_profile_destroy(profile);
}

Test(samples, a_profile_merges_into_itself) {
    spk_profile *profile = profile_from("f:3:1\n 1: 1 g:1\n 2: f:2\n  2: f:1\n");
    cr_assert_eq(spk_profile_merge(profile, profile, 2, NULL), SPK_OK);
    expect_written(profile, SPK_PROFILE_TEXT, "f:9:3\n 1: 3 g:3\n 2: f:6\n  2: f:3\n");
    spk_profile_destroy(profile);
}

Test(samples, a_renamed_function_is_found_by_its_new_name_alone) {
    spk_profile *profile = profile_from("f:2:0\ng:1:0\n");
    spk_samples *f = spk_profile_find(profile, "f");
    cr_assert_eq(spk_samples_set_name(f, "g"), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_samples_set_name(f, "h"), SPK_OK);
    cr_assert_eq(spk_profile_find(profile, "h"), f);
    cr_assert_null(spk_profile_find(profile, "f"));
    spk_profile_destroy(profile);
}

Test(samples, renamed_callees_stay_in_order) {
    enum { COUNT = 60 };
    spk_profile *profile = spk_profile_create(NULL);
    spk_samples *function = function_in(profile, "f");
    spk_samples *callees[COUNT];
    char name[16];
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "g%d", i);
        callees[i] = callee_in(function, 1, name);
    }
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        spk_samples *callee = callees[random_below(&seed, COUNT)];
        snprintf(name, sizeof name, "g%u", random_below(&seed, 3 * COUNT));
        spk_samples *holder = spk_samples_find_callee(function, at_line(1), name);
        cr_assert_eq(spk_samples_set_name(callee, name),
                     holder && holder != callee ? SPK_ERROR_MISUSE : SPK_OK);
        cr_assert_eq(spk_samples_find_callee(function, at_line(1), name), holder ? holder : callee);
        cr_assert_eq(spk_samples_callees(function, NULL, callees, COUNT), COUNT);
        bool rises = true;
        for (int i = 1; i < COUNT; i++) {
            rises &= strcmp(spk_samples_name(callees[i - 1]), spk_samples_name(callees[i])) < 0;
        }
        cr_assert(rises);
    }
    spk_profile_destroy(profile);
}

Test(samples, contexts_are_added_read_and_renamed) {
    spk_profile *profile = profile_from("[a:1.2 @ b:3 @ c]:9:4\n 1: 7\n");
    spk_call_site callers[] = {{"a", {1, 2}}, {"b", {3, 0}}};
    spk_samples *c;
    cr_assert_eq(spk_profile_add_function(profile, "c", &c), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_profile_add_context(profile, callers, 2, "c", &c), SPK_OK);
    cr_assert_eq(spk_samples_entry_count(c), 4);
    cr_assert_eq(spk_samples_set_name(c, "d"), SPK_OK);

    spk_call_site read[2];
    spk_samples *shorter;
    cr_assert_eq(spk_samples_context(c, read, 2), 2);
    cr_assert_eq(spk_profile_add_context(profile, read, 1, "d", &shorter), SPK_OK);
    expect_written(profile, SPK_PROFILE_TEXT, "[a:1.2 @ b:3 @ d]:9:4\n 1: 7\n[a:1.2 @ d]:0:0\n");
    spk_profile_destroy(profile);
}

Test(samples, a_guid_answers_to_its_name_and_takes_it) {
    cr_assert_eq(spk_profile_guid("main"), UINT64_C(15822663052811949562));
    test_output file = test_file("fuzz/corpus/profile/md5.extbinary");
    spk_profile *profile;
    cr_assert_eq(try_read(&profile, file.data, file.size, NULL, NULL), SPK_OK);
    spk_samples *rate = spk_profile_find(profile, "Tax.rate");
    cr_assert_eq(spk_samples_head(rate), 1540);
    cr_assert_eq(strtoull(spk_samples_name(rate), NULL, 10), spk_profile_guid("Tax.rate"));
    cr_assert_eq(spk_profile_add_name(profile, "Tax.rate"), SPK_OK);
    cr_assert_str_eq(spk_samples_name(rate), "Tax.rate");
    cr_assert_eq(function_in(profile, "Tax.rate"), rate);
    spk_profile_destroy(profile);
    free(file.data);
}

/* A sorted array or a list would take hours on these. */
Test(samples, a_huge_function_may_come_in_falling_order) {
    enum { COUNT = 200000 };
    spk_profile *profile = spk_profile_create(NULL);
    spk_samples *function = function_in(profile, "f");
    for (uint32_t i = COUNT; i-- > 0;) {
        char name[16];
        snprintf(name, sizeof name, "g%06u", i);
        spk_samples_add_body(function, (spk_location){1, i}, i, 1);
        spk_samples_add_target(function, at_line(1), name, 1, 1);
        spk_samples_add_total(callee_in(function, 0, name), 1, 1);
    }
    cr_assert_eq(spk_samples_bodies(function, NULL, 0), COUNT);
    cr_assert_eq(spk_samples_targets(function, at_line(1), NULL, 0), COUNT);
    cr_assert_eq(spk_samples_entry_count(function), COUNT);
    spk_profile_destroy(profile);
}

static void count_name(void *context, const char *name) {
    (void)name;
    ++*(size_t *)context;
}

Test(samples, inlining_may_be_deeper_than_any_stack) {
    enum { DEPTH = 300000 };
    spk_profile *built = spk_profile_create(NULL);
    spk_samples *samples = function_in(built, "f");
    for (int i = 1; i < DEPTH; i++) {
        spk_samples_add_total(samples, 7, 1);
        samples = callee_in(samples, 1, "f");
    }
    spk_samples_add_total(samples, 7, 1);
    spk_samples_add_body(samples, at_line(1), 5, 1);
    spk_samples_set_checksum(samples, 1);

    test_output binary = written(built, SPK_PROFILE_EXTBINARY);
    spk_profile *read;
    cr_assert_eq(try_read(&read, binary.data, binary.size, NULL, NULL), SPK_OK);
    cr_assert_eq(spk_profile_merge(read, built, 1, NULL), SPK_OK);
    cr_assert_eq(spk_samples_entry_count(spk_profile_find(read, "f")), 10);
    size_t hot = 0;
    spk_samples_visit_hot(spk_profile_find(read, "f"), 13, count_name, &hot);
    cr_assert_eq(hot, DEPTH);
    test_output folded = written(read, SPK_PROFILE_FOLDED);
    cr_assert_eq(folded.size, 2 * (size_t)DEPTH + strlen("14\n"));

    free(binary.data);
    free(folded.data);
    spk_profile_destroy(built);
    spk_profile_destroy(read);
}
