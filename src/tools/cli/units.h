/* The units of an open archive. Each function reports its own failure. */
#ifndef SPKI_CLI_UNITS_H
#define SPKI_CLI_UNITS_H

#include "cli/archive_file.h"
#include "cli/command.h"

typedef struct cli_unit {
    const char *path; /* of the archive */
    size_t number;
    spk_unit_info info;
    spk_bytes blob;
    spk_unit unit;
} cli_unit;

/* Opens the archive that the first operand names, runs `work` on it, and closes it. */
int cli_with_archive(const cli_arguments *arguments,
                     int (*work)(const cli_arguments *arguments, const cli_archive *archive));

/* Checks the unit's checksums, verifies its blob and opens it. */
bool cli_load_unit(const cli_archive *archive, size_t number, cli_unit *unit);

/* `wanted` is a unit's number or, failing that, its name. Of several with one name it loads the
 * first, and says which the others are. */
bool cli_find_unit(const cli_archive *archive, const char *wanted, cli_unit *unit);

/* For a failure while printing or checking a unit. Returns CLI_FAILED. */
int cli_report_unit(const cli_unit *unit, const spk_error *error);

#endif
