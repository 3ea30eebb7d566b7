/* scopepack import stackmaps */
#include "cli/archive_file.h"
#include "cli/command.h"

#include <scopepack/stackmaps_elf.h>
#include <string.h>

typedef struct stackmap_source {
    cli_file file;
    spk_stackmap_options options;
} stackmap_source;

static spk_status add_functions(void *context, spk_recorder *recorder, spk_archive_writer *archive,
                                spk_error *error) {
    const stackmap_source *source = context;
    return spk_stackmaps_import_elf(source->file.bytes.data, source->file.bytes.size,
                                    &source->options, recorder, archive, NULL, error);
}

/* Sets `*choice` to 1 for the second word, and to 0 for the first, which is the default. */
static bool choose(const cli_arguments *arguments, const char *option, const char *first,
                   const char *second, uint32_t *choice) {
    const char *word = cli_value(arguments, option);
    *choice = word && strcmp(word, second) == 0;
    if (word && !*choice && strcmp(word, first) != 0) {
        cli_usage_error(arguments, "--%s takes %s or %s, not '%s'", option, first, second, word);
        return false;
    }
    return true;
}

static int run_import(const cli_arguments *arguments) {
    const char *path = arguments->operands[0];
    stackmap_source source = {.options.struct_size = sizeof source.options};
    if (!choose(arguments, "kind", "statepoint", "stackmap", &source.options.kind) ||
        !choose(arguments, "allocas", "refuse", "roots", &source.options.allocas)) {
        return CLI_USAGE;
    }
    if (!cli_map_file(&source.file, path)) {
        return CLI_FAILED;
    }
    int result = cli_write_archive(cli_value(arguments, "output"), path, add_functions, &source);
    cli_unmap_file(&source.file);
    return result;
}

const cli_command cli_import_stackmaps = {
    .name = "import stackmaps",
    .usage = "OBJECT [--kind statepoint|stackmap] [--allocas refuse|roots] -o OUT.spk",
    .summary = "Convert LLVM's stack maps, a unit for each function",
    .details =
        "OBJECT is an ELF object, program or shared library with a .llvm_stackmaps section.\n"
        "Its bytes do not say which intrinsic made a record, so you must.\n"
        "Each site's step to its caller, and the saved registers, come from .eh_frame.\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"kind", "KIND", "statepoint (the default), or stackmap, for patchpoints too", 0,
                 false},
                {"allocas", "RULE", "an alloca in gc-live: refuse (the default), or roots", 0,
                 false},
                CLI_OUTPUT_OPTION},
    .run = run_import,
};
