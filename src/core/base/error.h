/* Filling in an spk_error. */
#ifndef SPKI_BASE_ERROR_H
#define SPKI_BASE_ERROR_H

#include "base/compiler.h"

#include <scopepack/base.h>
#include <stdarg.h>

/* Each returns `status`, so that a failure is one statement. `error` may be null. */
spk_status spki_fail(spk_error *error, spk_status status, const char *format, ...)
    SPKI_PRINTF(3, 4);
spk_status spki_fail_at(spk_error *error, spk_status status, uint64_t line, const char *format, ...)
    SPKI_PRINTF(4, 5);
spk_status spki_vfail_at(spk_error *error, spk_status status, uint64_t line, const char *format,
                         va_list arguments) SPKI_PRINTF(4, 0);

static inline spk_status spki_fail_memory(spk_error *error) {
    spki_fail(error, SPK_ERROR_MEMORY, "out of memory");
    return SPK_ERROR_MEMORY;
}

#endif
