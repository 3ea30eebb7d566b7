/* The files that commands read. "-" is standard input. Each function reports its own failure.
 * Open every input here, so that no output can replace it.
 *
 * Commands pass a null allocator to the libraries: linking mimalloc has replaced malloc. */
#ifndef SPKI_CLI_INPUT_H
#define SPKI_CLI_INPUT_H

#include <scopepack/input.h>

/* Shows progress as it is read. Null on failure. `path` must outlive the input. */
spk_input *cli_open_input(const char *path);
void cli_close_input(spk_input *input);

/* A whole binary file: mapped read-only, or read into memory if it cannot be, as a pipe cannot. If
 * a mapped file changes before it is unmapped, the program ends with a message. */
typedef struct cli_file {
    spk_bytes bytes;
    spk_input *piped;
} cli_file;

bool cli_map_file(cli_file *file, const char *path);
void cli_unmap_file(cli_file *file);

/* From now on, a JSON line whose tree takes too much memory ends the program with an error. */
void cli_cap_json_memory(void);

#endif
