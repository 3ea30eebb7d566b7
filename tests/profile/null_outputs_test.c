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
