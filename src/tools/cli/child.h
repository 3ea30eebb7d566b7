/* Other programs that a command runs. */
#ifndef SPKI_CLI_CHILD_H
#define SPKI_CLI_CHILD_H

#include <stdbool.h>
#include <stddef.h>

/* Whether a shell would find a program of that name. */
bool cli_program_exists(const char *name);

/* Runs the program to its end. A path that is not null takes the place of its standard output or
 * error. Meanwhile an interrupt from the terminal is the program's alone, and a request to end is
 * passed on to it. Gives its status as a shell does, or -1 with errno set. */
int cli_run_program(char *const *words, const char *output_path, const char *errors_path);

#endif
