/* Blobs of format version 1, which every later release must read as this one does. Never change a
 * file of golden/1 or its digest; add others. */
#include "format/agreement.h"
#include "support/support.h"

#include <md5.h>
#include <scopepack/text.h>

/* A digest is the MD5 of the unit's line of canonical text. */
static const struct {
    const char *name, *digest;
} goldens[] = {
    {"example", "993cc50e242430f6d54b12e470574fd0"},
    {"wide-node", "770669d82230e560b25cb6666a93948e"},
    {"random-4651", "5c2a6754ab88fcb54b43c782c7567c76"},
    {"random-5526", "cd00d5d3c0541dabf3dec8ffd8327f8b"},
    {"random-3193", "0c02baed1cde4257298f5646d3bf9965"},
    {"random-808", "c2eb81338ea5edaf3922be9bbaf84cc2"},
    {"random-2937", "dcc788187115de20deeec1f63c7c29f5"},
    {"random-1988", "4bf65fd6914c6adcadd97200a3573377"},
};

enum { GOLDEN_COUNT = sizeof goldens / sizeof *goldens };

static blob read_golden(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/format/golden/1/%s.blob", SOURCE_DIR, name);
    return read_file(path);
}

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

Test(golden, each_blob_holds_what_it_held_when_it_was_written) {
    for (size_t i = 0; i < GOLDEN_COUNT; i++) {
        blob packed = read_golden(goldens[i].name);
        spk_unit unit;
        test_output text = {0};
        spk_writer writer = test_writer(&text);
        cr_assert_eq(spk_open(&unit, packed.bytes, packed.size), SPK_OK, "%s", goldens[i].name);
        cr_assert_eq(spk_text_write_unit(&unit, NULL, &writer, NULL, NULL), SPK_OK);
        char digest[MD5_DIGEST_STRING_LENGTH];
        MD5Data((const uint8_t *)text.data, text.size, digest);
        cr_expect_str_eq(digest, goldens[i].digest, "%s: %s", goldens[i].name, digest);
        free(text.data);
        free(packed.bytes);
    }
}
