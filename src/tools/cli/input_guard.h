/* What could spoil an input while the program runs: its own output, or another program's writes to
 * a file that it has mapped. cli/input.c and cli/output.c apply this to every command. */
#ifndef SPKI_CLI_INPUT_GUARD_H
#define SPKI_CLI_INPUT_GUARD_H

#include <scopepack/base.h>
#include <sys/stat.h>

static inline bool cli_is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool cli_is_standard_output(const struct stat *file);

/* Notes that the program reads this file. Reports and returns false if standard output leads into
 * it. */
bool cli_note_input(const char *path);

/* Whether the path leads to a regular file that has been noted. */
bool cli_is_input(const char *path);

/* From now on, a change to the file ends the program with a message and CLI_FAILED: at the first
 * fault that it causes, or else when the watch ends. `about` is from before it was mapped. The
 * watch closes the descriptor. False when out of memory. */
bool cli_watch_mapping(const char *path, int descriptor, const struct stat *about, spk_bytes bytes);
void cli_end_watch(spk_bytes bytes);

/* For before a result that rests on the mapped files is kept. */
void cli_exit_if_mapping_changed(void);

#endif
