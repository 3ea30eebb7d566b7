#include "cli/command.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/report.h"

#include <errno.h>
#include <string.h>

#define CLI_COMMAND(name) extern const cli_command name;
#include "cli/commands.def"
#undef CLI_COMMAND

static const cli_command *const commands[] = {
#define CLI_COMMAND(name) &(name),
#include "cli/commands.def"
#undef CLI_COMMAND
    NULL};

/* What follows `word` in the command's name: "" or its second word. Null if it starts otherwise. */
static const char *after_word(const cli_command *command, const char *word) {
    size_t size = strcspn(command->name, " ");
    if (strlen(word) != size || strncmp(command->name, word, size) != 0) {
        return NULL;
    }
    return command->name + size + (command->name[size] == ' ');
}

/* Lists the commands whose first word is `group`, or all if that is null. */
static void print_overview(FILE *file, const char *group) {
    fputs("Usage: scopepack COMMAND [ARGUMENTS]\n\n"
          "Packs and reads the debug info that a JIT compiler records at safepoints.\n\n"
          "Commands:\n",
          file);
    for (const cli_command *const *command = commands; *command; command++) {
        if (!group || after_word(*command, group)) {
            fprintf(file, "  %-18s%s\n", (*command)->name, (*command)->summary);
        }
    }
    fputs("\nRun 'scopepack COMMAND --help' for its arguments, or 'scopepack --version'.\n", file);
}

static bool asks_for_help(const char *word) {
    return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

static int dispatch(int argc, char **argv) {
    const char *first = argc > 1 ? argv[1] : "", *second = argc > 2 ? argv[2] : "";
    if (!strcmp(first, "--version") || !strcmp(first, "-V")) {
        printf("scopepack %s\n", spk_version());
        return CLI_DONE;
    }
    const char *group = NULL;
    for (const cli_command *const *command = commands; *command; command++) {
        const char *rest = after_word(*command, first);
        if (rest && (!*rest || !strcmp(rest, second))) {
            int words = *rest ? 2 : 1;
            return cli_run(*command, argc - words, argv + words);
        }
        group = rest ? first : group;
    }
    const char *word = group ? second : first;
    if (asks_for_help(word)) {
        print_overview(stdout, group);
        return CLI_DONE;
    }
    if (*word) {
        cli_fail(NULL, "unknown command '%s%s%s'", first, group ? " " : "", group ? second : "");
    }
    print_overview(stderr, group);
    return CLI_USAGE;
}

int main(int argc, char **argv) {
    cli_handle_signals();
    cli_cap_json_memory();
    int status = dispatch(argc, argv);
    cli_progress_clear();
    /* Commands print freely, and a failure to write is caught once, here. */
    errno = EIO;
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == CLI_DONE) {
        return cli_fail("standard output", "cannot write: %s", strerror(errno));
    }
    return status;
}
