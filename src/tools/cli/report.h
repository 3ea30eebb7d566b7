/* Errors, warnings and progress, on standard error. Messages and paths are escaped here, so they
 * may hold users' text. A path may be null, and "-" reads "standard input". */
#ifndef SPKI_CLI_REPORT_H
#define SPKI_CLI_REPORT_H

#include "base/compiler.h"

#include <scopepack/base.h>
#include <stdarg.h>

/* "scopepack: PATH: line N: CAUSE". Both return CLI_FAILED. */
int cli_report(const char *path, const spk_error *error);
int cli_fail(const char *path, const char *format, ...) SPKI_PRINTF(2, 3);

/* `line` may be 0. */
void cli_warn(const char *path, uint64_t line, const char *format, ...) SPKI_PRINTF(3, 4);

void cli_vreport(const char *path, uint64_t line, const char *prefix, const char *format,
                 va_list arguments) SPKI_PRINTF(4, 0);

/* Prints a user's name so that it cannot drive a terminal or break a line. */
void cli_print_name(FILE *file, spk_bytes name);

/* Cheap to call often: it draws only on a terminal, once work has taken a while. `total` may be 0
 * for unknown. Clear it before printing results; messages and the program's end do
 * so themselves. */
void cli_progress(const char *label, uint64_t done, uint64_t total);
void cli_progress_clear(void);

#endif
