#include "format/goldens.h"

Test(golden, both_decoders_agree_on_blobs_that_take_every_form) {
    plain_forms forms = {0};
    for (size_t i = 0; i < GOLDEN_COUNT; i++) {
        blob packed = read_golden(goldens[i].name);
        const char *fault = disagreement(packed, &forms);
        cr_expect_null(fault, "%s: %s", goldens[i].name, fault);
        free(packed.bytes);
    }
    expect_every_form(&forms);
}
