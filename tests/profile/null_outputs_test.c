/* A null place for a result is accepted or refused, and never written to. */
#include "profile_support.h"

Test(null_outputs, reading_needs_a_place_and_an_input) {
    spk_profile *profile;
    cr_assert_eq(spk_profile_read(NULL, NULL, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert(spk_profile_read(&profile, NULL, NULL, NULL) == SPK_ERROR_MISUSE && !profile);
}

Test(null_outputs, a_call_still_does_its_work_and_counts) {
    spk_profile *profile = profile_from("f:9:1\n 1: 4 g:3 h:1\n");
    spk_samples *function = spk_profile_find(profile, "f");
    cr_assert_eq(spk_samples_add_callee(function, at_line(2), "g", NULL), SPK_OK);
    cr_assert_eq(spk_samples_callees(function, NULL, NULL, 9), 1);
    cr_assert_eq(spk_samples_bodies(function, NULL, 9), 1);
    cr_assert_eq(spk_samples_targets(function, at_line(1), NULL, 9), 2);
    cr_assert(spk_samples_find_body(function, at_line(1), NULL));
    cr_assert_eq(spk_profile_check(profile, NULL, NULL, NULL), SPK_OK);
    spk_samples_visit_hot(function, 0, NULL, NULL);
    spk_profile_destroy(profile);
}

Test(null_outputs, functions_are_added_and_counted_with_no_place_for_them) {
    spk_profile *profile = spk_profile_create(NULL);
    cr_assert_eq(spk_profile_add_function(profile, "f", NULL), SPK_OK);
    cr_assert_eq(spk_profile_functions(profile, NULL, 9), 1);
    cr_assert_null(spk_profile_find(profile, NULL));
    cr_assert_eq(spk_profile_add_sample(profile, NULL, 0, 1, NULL, NULL), SPK_ERROR_MISUSE);
    spk_profile_destroy(profile);

    profile = spk_profile_create(NULL);
    spk_samples *function;
    cr_assert_eq(spk_profile_add_context(profile, NULL, 1, "f", NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_profile_add_context(profile, &(spk_call_site){.name = "g"}, 1, "f", NULL),
                 SPK_OK);
    cr_assert_eq(spk_profile_functions(profile, &function, 1), 1);
    cr_assert_eq(spk_samples_context(function, NULL, 9), 1);
    cr_assert_eq(spk_profile_guid(NULL), spk_profile_guid(""));
    cr_assert_eq(spk_profile_canonical_length(NULL, SPK_DROP_ALL_SUFFIXES), 0);
    spk_profile_destroy(profile);
}
