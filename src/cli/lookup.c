#include "cli/listing.h"
#include "cli/report.h"

#include <inttypes.h>
#include <scopepack/text.h>

static int report_no_site(const cli_unit *unit, uint32_t pc) {
    uint32_t neighbours[] = {spk_find_site_at_or_before(&unit->unit, pc),
                             spk_find_site_at_or_after(&unit->unit, pc)};
    char hints[2][48] = {"", ""};
    for (size_t i = 0; i < 2; i++) {
        if (neighbours[i] != SPK_NO_SITE) {
            snprintf(hints[i], sizeof hints[i], "; the one %s is at %" PRId64,
                     i == 0 ? "before" : "after", spk_site_pc(&unit->unit, neighbours[i]));
        }
    }
    return cli_fail(unit->path, "unit %zu has no site at pc %" PRIu32 "%s%s", unit->number, pc,
                    hints[0], hints[1]);
}

static int print_sites(const cli_unit *unit, uint32_t pc, bool json) {
    uint32_t first = spk_find_site(&unit->unit, pc), end = first;
    if (first == SPK_NO_SITE) {
        return report_no_site(unit, pc);
    }
    while (spk_site_pc(&unit->unit, end) == pc) {
        end++;
    }
    spk_error error;
    spk_status status = json ? SPK_OK : cli_list_sites(unit, first, end, &error);
    spk_writer output = spk_file_writer(stdout);
    for (uint32_t site = first; json && site < end && status == SPK_OK; site++) {
        status = spk_text_write_site(&unit->unit, site, &output, NULL, &error);
    }
    return status == SPK_OK ? CLI_DONE : cli_report_unit(unit, &error);
}

static int run(const cli_arguments *arguments) {
    uint64_t pc;
    if (!cli_parse_number(arguments->operands[2], UINT32_MAX, &pc)) {
        return cli_usage_error(arguments, "'%s' is not a pc from 0 to 4294967295",
                               arguments->operands[2]);
    }
    cli_archive archive;
    if (!cli_open_archive(&archive, arguments->operands[0])) {
        return CLI_FAILED;
    }
    cli_unit unit;
    int status = cli_find_unit(&archive, arguments->operands[1], &unit)
                     ? print_sites(&unit, (uint32_t)pc, cli_flag(arguments, "json"))
                     : CLI_FAILED;
    cli_close_archive(&archive);
    return status;
}

const cli_command cli_lookup = {
    .name = "lookup",
    .usage = "FILE U PC [--json]",
    .summary = "Show the sites at one pc of a unit",
    .details = "U is a unit's number, from 0, or its name. PC is an offset into its code, in\n"
               "decimal or after 0x. The exit status is 1 if no site is there.\n",
    .min_operands = 3,
    .max_operands = 3,
    .options = {{"json", NULL, "print each site on a line, in the text form", 0, false}},
    .run = run,
};
