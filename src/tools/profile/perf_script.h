/* Sampled addresses, from the output of `perf script` or from plain lines of addresses. */
#ifndef SPKI_PROFILE_PERF_SCRIPT_H
#define SPKI_PROFILE_PERF_SCRIPT_H

#include <scopepack/input.h>

typedef struct spki_perf_sample {
    uint64_t address; /* 0 if its call chain is empty */
    uint64_t time;    /* in nanoseconds */
    bool has_time;
} spki_perf_sample;

/* Anything but SPK_OK ends the reading. The sink fills in the error. */
typedef spk_status spki_perf_sink(void *context, spki_perf_sample sample, spk_error *error);

/* Of a call chain it takes the innermost address alone. */
spk_status spki_read_perf_script(spk_input *input, spki_perf_sink *sink, void *context,
                                 spk_error *error);

#endif
