/* Any text is refused, or has a canonical form that reads back as itself. */
#include "fuzz/checks.h"
#include "support/support.h"

#include <scopepack/text.h>
#include <stdlib.h>
#include <string.h>

static spk_status write_back(void *context, const spk_unit_info *info, spk_recorder *recorder,
                             spk_error *error) {
    spk_writer writer = test_writer(context);
    spk_unit unit;
    void *blob = require_sound_blob(recorder, &unit);
    require(spk_text_write_unit(&unit, info, &writer, NULL, error) == SPK_OK);
    free(blob);
    return SPK_OK;
}

static spk_status rewrite(const void *text, size_t size, test_output *output) {
    spk_input *input;
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_status status = spk_input_open_memory(&input, text, size, NULL, NULL);
    if (status == SPK_OK) {
        status = spk_text_read(input, recorder, write_back, output, NULL, NULL);
    }
    spk_input_close(input);
    spk_recorder_destroy(recorder);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    test_output first = {0}, second = {0};
    rewrite(data, size, &first);
    if (first.size > 0 && (rewrite(first.data, first.size, &second) != SPK_OK ||
                           second.size != first.size || strcmp(first.data, second.data) != 0)) {
        abort();
    }
    free(first.data);
    free(second.data);
    return 0;
}
