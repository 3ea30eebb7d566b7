/* Filling in an spk_error. */
#ifndef SPKI_BASE_ERROR_H
#define SPKI_BASE_ERROR_H

#include "base/compiler.h"

#include <scopepack/base.h>
#include <stdarg.h>

/* Each returns `status`, so that a failure is one statement. `error` may be null. */
spk_status spki_fail(spk_error *error, spk_status status, const char *format, ...)
    SPKI_PRINTF(3, 4) SPKI_COLD;
spk_status spki_fail_at(spk_error *error, spk_status status, uint64_t line, const char *format, ...)
    SPKI_PRINTF(4, 5);
spk_status spki_vfail_at(spk_error *error, spk_status status, uint64_t line, const char *format,
                         va_list arguments) SPKI_PRINTF(4, 0);

/* Puts "`place` `number`: " before the message. spki_cause gives the message without it, for a
 * caller that names the place in its own way. */
void spki_place_error(spk_error *error, const char *place, uint32_t number) SPKI_COLD;

static inline SPKI_UNUSED const char *spki_cause(const spk_error *error) {
    return error->message + error->reserved;
}

static inline spk_status spki_fail_memory(spk_error *error) {
    spki_fail(error, SPK_ERROR_MEMORY, "out of memory");
    return SPK_ERROR_MEMORY;
}

#endif
