#include "units/decoder.h"

#include <criterion/criterion.h>
#include <scopepack/recorder.h>
#include <stdlib.h>

/* The decoder's error after checking a site of 100 frames that share a list of 1,000 values. */
static spk_status check_within(uint64_t steps) {
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_begin_site(recorder, 0, 0);
    for (int frame = 0; frame < 100; frame++) {
        spk_begin_frame(recorder, 0, 0, 0);
        for (int i = 0; i < 1000; i++) {
            spk_add_value(recorder, spk_marker(1));
        }
    }
    spk_end_site(recorder);
    size_t size;
    cr_assert_eq(spk_finish(recorder, &size), SPK_OK);
    void *blob = malloc(size);
    spk_unit unit;
    cr_assert_eq(spk_copy_blob(recorder, blob, size), SPK_OK);
    cr_assert_eq(spk_open(&unit, blob, size), SPK_OK);
    spk_recorder_destroy(recorder);

    spki_decoder decoder;
    spki_decoder_start(&decoder, &unit, NULL);
    decoder.steps_left = steps;
    bool sound = spki_check_nodes(&decoder, 0);
    cr_assert_eq(sound, decoder.steps_left > 0);
    free(blob);
    return spki_decoder_end(&decoder, NULL);
}

Test(decoder, counts_a_shared_list_each_time_against_its_limit_on_work) {
    cr_assert_eq(check_within(110000), SPK_OK);
    cr_assert_eq(check_within(90000), SPK_ERROR_LIMIT);
}
