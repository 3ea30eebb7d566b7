#include "profile_support.h"

#include <scopepack/recorder.h>

static uint8_t blobs[2][512];

/* Method 1 at pcs 10 and 30, method 2 inlined in it at pc 20, and no frames at pc 40. */
static spk_unit compile(uint8_t *blob, int32_t inner_position) {
    spk_recorder *recorder = spk_recorder_create(NULL);
    for (int32_t pc = 10; pc <= 40; pc += 10) {
        spk_begin_site(recorder, pc, 0);
        if (pc < 40) {
            spk_begin_frame(recorder, 1, pc == 10 ? -1 : pc, 0);
        }
        if (pc == 20) {
            spk_begin_frame(recorder, 2, inner_position, 0);
        }
        spk_end_site(recorder);
    }
    size_t size;
    spk_unit unit;
    cr_assert_eq(spk_finish(recorder, &size), SPK_OK);
    cr_assert_eq(spk_copy_blob(recorder, blob, sizeof *blobs), SPK_OK);
    cr_assert_eq(spk_open(&unit, blob, size), SPK_OK);
    spk_recorder_destroy(recorder);
    return unit;
}

Test(add_sample, versions_sum_under_the_inline_chain_with_positions_clamped) {
    spk_unit first = compile(blobs[0], 4);
    spk_unit second = compile(blobs[1], 70000);
    spk_profile *profile = spk_profile_create(NULL);
    cr_assert_eq(spk_profile_add_sample(profile, &first, 0, 1, NULL), SPK_OK);
    cr_assert_eq(spk_profile_add_sample(profile, &second, 10, 2, NULL), SPK_OK);
    cr_assert_eq(spk_profile_add_sample(profile, &first, 11, 10, NULL), SPK_OK);
    cr_assert_eq(spk_profile_add_sample(profile, &second, 20, 100, NULL), SPK_OK);
    cr_assert_eq(spk_profile_add_sample(profile, &first, 31, 1, NULL), SPK_ERROR_UNAVAILABLE);
    cr_assert_eq(spk_profile_add_sample(profile, &first, 41, 1, NULL), SPK_ERROR_UNAVAILABLE);
    expect_written(profile, SPK_PROFILE_TEXT,
                   "method 1:113:0\n 0: 3\n 20: method 2:110\n  4: 10\n  65535: 100\n");
    cr_assert_eq(spk_profile_add_sample(profile, &first, 30, UINT64_MAX, NULL), SPK_ERROR_LIMIT);
    spk_profile_destroy(profile);
}

static bool describe(void *context, spk_call call, spk_call_site *site) {
    site->name = call.method == 1 ? "outer" : "inner";
    site->location = (spk_location){(uint32_t)call.position / 3, (uint32_t)call.position % 3};
    return call.method != *(uint32_t *)context;
}

Test(add_sample, the_host_gives_names_lines_and_the_side_of_the_site) {
    spk_unit unit = compile(blobs[0], 4);
    spk_profile *profile = spk_profile_create(NULL);
    uint32_t unknown_method = 0;
    spk_profile_host host = {sizeof host, &unknown_method, describe, SPK_SITE_AT_OR_BEFORE, 0};
    cr_assert_eq(spk_profile_add_sample(profile, &unit, 29, 5, &host), SPK_OK);
    cr_assert_eq(spk_profile_add_sample(profile, &unit, 9, 5, &host), SPK_ERROR_UNAVAILABLE);
    unknown_method = 2;
    cr_assert_eq(spk_profile_add_sample(profile, &unit, 29, 5, &host), SPK_ERROR_HOST);
    host.match = 7;
    cr_assert_eq(spk_profile_add_sample(profile, &unit, 29, 5, &host), SPK_ERROR_MISUSE);
    expect_written(profile, SPK_PROFILE_TEXT, "outer:5:0\n 6.2: inner:5\n  1.1: 5\n");
    spk_profile_destroy(profile);
}
