/* The units of an open archive. Each function reports its own failure. */
#ifndef SPKI_CLI_UNITS_H
#define SPKI_CLI_UNITS_H

#include "cli/archive_file.h"
#include "cli/command.h"
#include "profile/code_index.h"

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

/* Whether `text` is the unit's name, with or without its signature, or only some part of the two.
 * A dot and a slash match each other. */
bool cli_is_named(const spk_unit_info *info, const char *text);
bool cli_name_contains(const spk_unit_info *info, const char *text);

typedef SPKI_ARRAY(size_t) cli_unit_numbers;

/* `wanted` is a unit's number or, failing that, a name. False if no unit fits. Whatever the result,
 * release the array to cli_heap. */
bool cli_find_units(const cli_archive *archive, const char *wanted, cli_unit_numbers *found);

/* It warns of damaged units, and leaves them out. Whatever the result, release the history. */
bool cli_index_code(const cli_archive *archive, uint64_t lateness, spki_code_index *code);

/* libc's allocator, for the functions that need one spelled out. */
const spk_allocator *cli_heap(void);

/* For a failure while printing or checking a unit. Returns CLI_FAILED. */
int cli_report_unit(const cli_unit *unit, const spk_error *error);

#endif
