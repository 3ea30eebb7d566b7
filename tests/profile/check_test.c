#include "profile_support.h"

static void print_found(void *context, const spk_contradiction *found) {
    FILE *report = context;
    fprintf(report, "%s %ju<%ju", found->callee, (uintmax_t)found->head, (uintmax_t)found->calls);
    for (size_t i = 0; i < found->caller_count; i++) {
        const spk_caller *caller = &found->callers[i];
        fprintf(report, " %s/%s:%u=%ju", spk_samples_name(caller->function),
                spk_samples_name(caller->samples), caller->location.line, (uintmax_t)caller->count);
    }
    fputs("; ", report);
}

static void expect_report(const char *text, const char *wanted) {
    char got[256] = "";
    FILE *report = fmemopen(got, sizeof got, "w");
    spk_profile *profile = profile_from(text);
    spk_check_options options = {sizeof options, report, print_found, 0, 0};
    spk_check_result result;
    cr_assert_eq(spk_profile_check(profile, &options, &result, NULL), SPK_OK);
    fprintf(report, "%ju of %ju", (uintmax_t)result.judged, (uintmax_t)result.callees);
    fclose(report);
    cr_expect_str_eq(got, wanted, "%s", got);
    spk_profile_destroy(profile);
}

Test(check, a_lost_version_is_reported_and_the_complete_profile_is_not) {
    expect_report("A:1000:1\n 3: 1000 f:1000\nf:40:40\n", "f 40<1000 A/A:3=1000; 1 of 1");
    expect_report("A:1000:1\n 3: 1000 f:1000\nf:40:40\nf:960:960\n", "1 of 1");
}

Test(check, calls_count_at_any_inline_depth) {
    expect_report("A:1:1\n 1: 1 f:60 g:500\n 2: B:1\n  3: C:1\n   4: 1 f:90\nf:1:10\ng:1:1\n",
                  "g 1<500 A/A:1=500; f 10<150 A/C:4=90 A/A:1=60; 2 of 2");
}

Test(check, both_the_factor_and_the_difference_must_be_reached) {
    expect_report("A:1:1\n 1: 1 f:400\nf:1:200\n", "1 of 1");
    expect_report("A:1:1\n 1: 1 f:401\nf:1:200\n", "f 200<401 A/A:1=401; 1 of 1");
    expect_report("A:1:1\n 1: 1 f:100\nf:1:1\n", "1 of 1");
    expect_report("A:1:1\n 1: 1 f:101\nf:1:1\n", "f 1<101 A/A:1=101; 1 of 1");
    expect_report("A:1:1\n 1: 1 f:1\nf:1:9000\n", "1 of 1"); /* some callers are not sampled */
}

Test(check, what_is_unknown_is_not_wrong) {
    expect_report("A:1:1\n 1: 1 missing:900 headless:900 saturated:18446744073709551615\n"
                  "headless:5:0\nsaturated:5:5\n",
                  "0 of 3");
}

Test(check, contexts_sum_by_their_last_name) {
    expect_report("[A]:1:1\n 3: 1 f:1000\n[A:3 @ f]:1:40\n[B:1 @ f]:1:960\n", "1 of 1");
    expect_report("[A]:1:1\n 3: 1 f:1000\n[A:3 @ f]:1:40\n[f:1 @ B]:1:960\n",
                  "f 40<1000 A/A:3=1000; 1 of 1");
}
