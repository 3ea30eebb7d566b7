#include "cli/archive_file.h"
#include "cli/command.h"

#include <scopepack/text.h>

static spk_status add_unit(void *archive, const spk_unit_info *info, spk_recorder *recorder,
                           spk_error *error) {
    return spk_archive_add_recorded(archive, info, recorder, error);
}

static spk_status add_units(void *input, spk_recorder *recorder, spk_archive_writer *archive,
                            spk_error *error) {
    return spk_text_read(input, recorder, add_unit, archive, NULL, error);
}

static int run(const cli_arguments *arguments) {
    const char *path = arguments->operands[0];
    spk_input *input = cli_open_input(path);
    if (!input) {
        return CLI_FAILED;
    }
    int status = cli_write_archive(cli_value(arguments, "output"), path, add_units, input);
    cli_close_input(input);
    return status;
}

const cli_command cli_pack = {
    .name = "pack",
    .usage = "IN -o OUT.spk",
    .summary = "Record units from their text form into an archive",
    .details = "IN is JSON Lines, one unit a line, plain or gzipped; - is standard input.\n"
               "The smallest unit with a frame is:\n\n"
               "  {\"sites\": [{\"pc\": 4, \"frames\": [{\"method\": 1, \"position\": 0}]}]}\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {CLI_OUTPUT_OPTION},
    .run = run,
};
