/* Any bytes as the output of `perf script`: at most a sample a line, or an error with a line. */
#include "profile/perf_script.h"

#include <stdlib.h>

static spk_status count_sample(void *context, spki_perf_sample sample, spk_error *error) {
    (void)sample, (void)error;
    ++*(size_t *)context;
    return SPK_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    size_t lines = 1;
    for (size_t i = 0; i < size; i++) {
        lines += data[i] == '\n';
    }
    spk_input *input;
    if (spk_input_open_memory(&input, data, size, NULL, NULL) != SPK_OK) {
        abort();
    }
    size_t samples = 0;
    spk_error error;
    spk_status status = spki_read_perf_script(input, count_sample, &samples, &error);
    if (samples > lines || (status != SPK_OK && (error.line == 0 || error.line > lines))) {
        abort();
    }
    spk_input_close(input);
    return 0;
}
