/* Archives as files, for the commands that make or read one. */
#ifndef SPKI_CLI_ARCHIVE_FILE_H
#define SPKI_CLI_ARCHIVE_FILE_H

#include "cli/input.h"

#include <scopepack/archive.h>

/* Records each unit of its input with `recorder`, and hands it to spk_archive_add_recorded. */
typedef spk_status cli_unit_source(void *context, spk_recorder *recorder,
                                   spk_archive_writer *archive, spk_error *error);

/* As cli_write_binary_output. */
int cli_write_archive(const char *output_path, const char *input_path, cli_unit_source *source,
                      void *context);

typedef struct cli_archive {
    const char *path;
    cli_file file;
    spk_archive *archive;
} cli_archive;

/* Reports its own failure, after which there is nothing to close. */
bool cli_open_archive(cli_archive *archive, const char *path);
void cli_close_archive(cli_archive *archive);

#endif
