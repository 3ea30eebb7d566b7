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

static int print_sites(const cli_unit *unit, uint32_t first, uint32_t end, bool json) {
    spk_error error;
    spk_status status = json ? SPK_OK : cli_list_sites(unit, first, end, &error);
    spk_writer output = spk_file_writer(stdout);
    for (uint32_t site = first; json && site < end && status == SPK_OK; site++) {
        status = spk_text_write_site(&unit->unit, site, &output, NULL, &error);
    }
    return status == SPK_OK ? CLI_DONE : cli_report_unit(unit, &error);
}

static int print_at_pc(const cli_unit *unit, uint32_t pc, bool json) {
    uint32_t first = spk_find_site(&unit->unit, pc), end = first;
    if (first == SPK_NO_SITE) {
        return report_no_site(unit, pc);
    }
    while (spk_site_pc(&unit->unit, end) == pc) {
        end++;
    }
    return print_sites(unit, first, end, json);
}

static int print_by_number(const cli_unit *unit, uint32_t site, bool json) {
    uint32_t count = spk_site_count(&unit->unit);
    if (site >= count) {
        return cli_fail(unit->path, "unit %zu has no site %" PRIu32 ": it has %" PRIu32,
                        unit->number, site, count);
    }
    return print_sites(unit, site, site + 1, json);
}

static int run(const cli_arguments *arguments) {
    const char *site = cli_value(arguments, "site");
    bool has_pc = arguments->operand_count == 3;
    if (has_pc && site) {
        return cli_usage_error(arguments, "give a pc or --site, not both");
    }
    if (!has_pc && !site) {
        return cli_usage_error(arguments, "too few arguments: give a pc or --site");
    }
    const char *wanted = site ? site : arguments->operands[2];
    uint64_t number;
    if (!cli_parse_number(wanted, UINT32_MAX, &number)) {
        return cli_usage_error(arguments, "'%s' is not a %s from 0 to 4294967295", wanted,
                               site ? "site's number" : "pc");
    }
    cli_archive archive;
    if (!cli_open_archive(&archive, arguments->operands[0])) {
        return CLI_FAILED;
    }
    cli_unit unit;
    int status = cli_find_unit(&archive, arguments->operands[1], &unit)
                     ? (site ? print_by_number : print_at_pc)(&unit, (uint32_t)number,
                                                              cli_flag(arguments, "json"))
                     : CLI_FAILED;
    cli_close_archive(&archive);
    return status;
}

const cli_command cli_lookup = {
    .name = "lookup",
    .usage = "FILE U (PC | --site N) [--json]",
    .summary = "Show the sites at one pc of a unit",
    .details = "U is a unit's number, from 0, or its name. PC is an offset into its code, in\n"
               "decimal or after 0x. The exit status is 1 if no site is there.\n",
    .min_operands = 2,
    .max_operands = 3,
    .options = {{"site", "N", "the site of that number, which need not have a pc", 0, false},
                {"json", NULL, "print each site on a line, in the text form", 0, false}},
    .run = run,
};
