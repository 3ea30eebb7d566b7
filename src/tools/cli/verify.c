#include "cli/report.h"
#include "cli/units.h"
#include "format/format.h"
#include "units/decoder.h"

#include <inttypes.h>

/* Sites share lists, so a small file can stand for more values than could ever be visited. Real
 * files take a few steps for each byte. */
enum { BASE_STEPS = 1 << 27, STEPS_PER_BYTE = 256 };

static bool check_sites(const cli_unit *unit, uint64_t *steps_left) {
    if (!spki_may_have_node_faults(&unit->unit)) {
        return true;
    }
    spki_decoder decoder;
    spki_decoder_start(&decoder, &unit->unit, NULL);
    decoder.steps_left = *steps_left;
    uint32_t site = 0;
    while (site < spk_site_count(&unit->unit) && spki_check_nodes(&decoder, site)) {
        site++;
    }
    *steps_left = decoder.steps_left;
    spk_error error;
    if (spki_decoder_end(&decoder, &error) != SPK_OK) {
        cli_report_unit(unit, &error);
        return false;
    }
    return true;
}

static int verify(const cli_arguments *arguments, const cli_archive *archive) {
    size_t count = spk_archive_unit_count(archive->archive), damaged = 0;
    uint64_t sites = 0;
    uint64_t steps_left = cli_flag(arguments, "no-limit")
                              ? UINT64_MAX
                              : BASE_STEPS + (uint64_t)STEPS_PER_BYTE * archive->file.bytes.size;
    for (size_t i = 0; i < count; i++) {
        cli_progress(archive->path, i, count);
        cli_unit unit;
        if (cli_load_unit(archive, i, &unit) && check_sites(&unit, &steps_left)) {
            sites += spk_site_count(&unit.unit);
        } else {
            damaged++;
        }
        if (steps_left == 0) {
            return cli_fail(archive->path, "stopped at the limit on work; --no-limit lifts it");
        }
    }
    if (damaged > 0) {
        return cli_fail(archive->path, "%zu of %zu units failed", damaged, count);
    }
    cli_progress_clear();
    printf("ok: %zu unit%s, %" PRIu64 " site%s\n", count, count == 1 ? "" : "s", sites,
           sites == 1 ? "" : "s");
    return CLI_DONE;
}

static int run(const cli_arguments *arguments) {
    return cli_with_archive(arguments, verify);
}

const cli_command cli_verify = {
    .name = "verify",
    .usage = "FILE [--no-limit]",
    .summary = "Check an archive's checksums and every blob",
    .details = "It names each unit that is damaged, and then exits with status 1.\n",
    .min_operands = 1,
    .max_operands = 1,
    .options = {{"no-limit", NULL, "go on, however many values a small file decodes to", 0, false}},
    .run = run,
};
