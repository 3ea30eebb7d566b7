/* What a command is, and how it gets its arguments. commands.def lists them all. */
#ifndef SPKI_CLI_COMMAND_H
#define SPKI_CLI_COMMAND_H

#include "base/compiler.h"

#include <scopepack/base.h>

/* Exit statuses. */
enum { CLI_DONE = 0, CLI_FAILED = 1, CLI_USAGE = 2 };

enum { CLI_MAX_OPTIONS = 16, CLI_ANY_NUMBER = 1 << 30 };

typedef struct cli_option {
    const char *name;     /* without the dashes */
    const char *argument; /* its name in --help; null for a flag */
    const char *help;
    char letter; /* 0 for none */
    bool required;
} cli_option;

#define CLI_OUTPUT_OPTION                                                                          \
    { "output", "FILE", "where to write; - is standard output", 'o', true }

typedef struct cli_arguments cli_arguments;

typedef struct cli_command {
    const char *name;    /* one word or two: "pack", "profile merge" */
    const char *usage;   /* what follows the name: "IN -o OUT.spk" */
    const char *summary; /* one short line */
    const char *details; /* lines for its --help, each ending in a newline; may be null */
    int min_operands, max_operands;
    cli_option options[CLI_MAX_OPTIONS];
    int (*run)(const cli_arguments *arguments); /* returns the exit status */
} cli_command;

typedef struct cli_given_option {
    const cli_option *option;
    const char *value; /* "" for a flag */
} cli_given_option;

struct cli_arguments {
    const cli_command *command;
    char **operands;
    int operand_count;
    cli_given_option *given; /* in order, for an option that may be repeated */
    int given_count;
};

/* Parses `argv`, whose first entry is the command's last word, and runs the command. */
int cli_run(const cli_command *command, int argc, char **argv);

/* The option's last value, or null if it was not given. */
const char *cli_value(const cli_arguments *arguments, const char *name);

static inline bool cli_flag(const cli_arguments *arguments, const char *name) {
    return cli_value(arguments, name) != NULL;
}

/* Decimal, or hexadecimal after 0x. False for anything else, and above `largest`. */
bool cli_parse_number(const char *text, uint64_t largest, uint64_t *number);

/* Prints the cause and the command's usage line. Returns CLI_USAGE. */
int cli_usage_error(const cli_arguments *arguments, const char *format, ...) SPKI_PRINTF(2, 3);

#endif
