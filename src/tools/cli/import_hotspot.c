#include "cli/import_hotspot.h"

#include "cli/archive_file.h"
#include "cli/command.h"
#include "cli/report.h"

#include <scopepack/hotspot.h>

typedef struct capture_file {
    spk_input *input;
    uint64_t cut_line;
} capture_file;

static spk_status add_method(void *archive, const spk_unit_info *info, spk_recorder *recorder,
                             spk_error *error) {
    return spk_archive_add_recorded(archive, info, recorder, error);
}

static spk_status add_methods(void *context, spk_recorder *recorder, spk_archive_writer *archive,
                              spk_error *error) {
    capture_file *capture = context;
    return spk_hotspot_read(capture->input, recorder, add_method, archive, &capture->cut_line, NULL,
                            error);
}

int cli_import_capture(const char *path, const char *output_path) {
    capture_file capture = {.input = cli_open_input(path)};
    if (!capture.input) {
        return CLI_FAILED;
    }
    int status = cli_write_archive(output_path, path, add_methods, &capture);
    if (status == CLI_DONE && capture.cut_line) {
        cli_warn(path, capture.cut_line,
                 "the last line is cut off, as when a JVM is killed; its method was left out");
    }
    cli_close_input(capture.input);
    return status;
}

static int run(const cli_arguments *arguments) {
    return cli_import_capture(arguments->operands[0], cli_value(arguments, "output"));
}

const cli_command cli_import_hotspot = {
    .name = "import hotspot",
    .usage = "CAPTURE -o OUT.spk",
    .summary = "Record the methods that a JVM compiled into an archive",
    .details = "CAPTURE is plain or gzipped; - is standard input. Make one on JDK 17, 21 or 25:\n\n"
               "  java -XX:+UnlockDiagnosticVMOptions -XX:-DebugNonSafepoints \\\n"
               "       -agentpath:build/libscopepack_hotspot.so=CAPTURE ...\n\n"
               "'scopepack stats OUT.spk' then shows HotSpot's bytes beside scopepack's.\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {CLI_OUTPUT_OPTION},
    .run = run,
};
