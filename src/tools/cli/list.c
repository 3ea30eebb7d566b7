#include "cli/report.h"
#include "cli/units.h"

#include <inttypes.h>

typedef struct cell {
    char text[32];
} cell;

static cell number_cell(uint64_t number) {
    cell result = {"-"};
    if (number > 0) {
        snprintf(result.text, sizeof result.text, "%" PRIu64, number);
    }
    return result;
}

/* In seconds, as perf prints a time. */
static cell time_cell(bool is_present, uint64_t time) {
    enum { NANOSECONDS = 1000000000 };
    cell result = {"-"};
    if (is_present) {
        snprintf(result.text, sizeof result.text, "%" PRIu64 ".%06" PRIu64, time / NANOSECONDS,
                 time % NANOSECONDS / 1000);
    }
    return result;
}

static void print_unit(const cli_unit *unit) {
    const spk_unit_info *info = &unit->info;
    cell address = {"-"};
    if (info->present & SPK_HAS_CODE_ADDRESS) {
        snprintf(address.text, sizeof address.text, "0x%" PRIx64, info->code_address);
    }
    printf("%-5zu tier %-4s id %-5s at %-14s from %-11s to %-11s code %-6" PRIu32
           " sites %-4" PRIu32 " blob %-5zu ",
           unit->number, info->is_stub ? "stub" : number_cell(info->tier).text,
           number_cell(info->compile_id).text, address.text,
           time_cell(info->present & SPK_HAS_LOAD_TIME, info->load_time).text,
           time_cell(info->present & SPK_HAS_UNLOAD_TIME, info->unload_time).text,
           spk_code_size(&unit->unit), spk_site_count(&unit->unit), unit->blob.size);
    cli_print_name(stdout, info->present & SPK_HAS_NAME ? info->name : (spk_bytes){"-", 1});
    cli_print_name(stdout, info->signature);
    putchar('\n');
}

static int list(const cli_arguments *arguments, const cli_archive *archive) {
    const char *text = arguments->operand_count > 1 ? arguments->operands[1] : "";
    size_t listed = 0;
    int status = CLI_DONE;
    for (size_t i = 0; i < spk_archive_unit_count(archive->archive) && !ferror(stdout); i++) {
        cli_unit unit = {.info.struct_size = sizeof unit.info};
        if (spk_archive_info(archive->archive, i, &unit.info, NULL) == SPK_OK &&
            !cli_name_contains(&unit.info, text)) {
            continue;
        }
        if (cli_load_unit(archive, i, &unit)) {
            print_unit(&unit);
            listed++;
        } else {
            status = CLI_FAILED;
        }
    }
    return *text && listed == 0 ? cli_fail(archive->path, "no unit has '%s' in its name", text)
                                : status;
}

static int run(const cli_arguments *arguments) {
    return cli_with_archive(arguments, list);
}

const cli_command cli_list = {
    .name = "list",
    .usage = "FILE [TEXT]",
    .summary = "List an archive's units, one on each line",
    .details = "Each has its number, tier, compile id, address, lifetime in seconds, bytes of\n"
               "code, sites, bytes of blob, and name. TEXT is a part of a name or a signature, in\n"
               "which a dot and a slash match each other.\n",
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
