/* What several fuzz targets require. A broken promise aborts, which is what libFuzzer looks for. */
#ifndef SPK_TESTS_FUZZ_CHECKS_H
#define SPK_TESTS_FUZZ_CHECKS_H

#include <scopepack/reader.h>
#include <scopepack/recorder.h>
#include <stdlib.h>

static inline void require(bool condition) {
    if (!condition) {
        abort();
    }
}

/* What was recorded must finish, verify and open. The caller frees the blob. */
static inline void *require_sound_blob(spk_recorder *recorder, spk_unit *unit) {
    size_t size;
    require(spk_finish(recorder, &size) == SPK_OK);
    void *blob = malloc(size);
    require(spk_copy_blob(recorder, blob, size) == SPK_OK);
    require(spk_verify(blob, size, NULL, NULL) == SPK_OK);
    require(spk_open(unit, blob, size) == SPK_OK);
    return blob;
}

#endif
