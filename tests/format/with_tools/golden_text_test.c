#include "format/goldens.h"
#include "support/support.h"

#include <md5.h>
#include <scopepack/text.h>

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
