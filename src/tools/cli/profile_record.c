#include "cli/archive_file.h"
#include "cli/profile_files.h"
#include "cli/report.h"
#include "profile/attribution.h"

#include <inttypes.h>
#include <string.h>

static void report_placement(const char *path, const uint64_t *samples) {
    uint64_t found = samples[SPKI_CODE_FOUND];
    uint64_t not_loaded = samples[SPKI_CODE_NOT_LOADED];
    uint64_t ambiguous = samples[SPKI_CODE_AMBIGUOUS];
    uint64_t outside = samples[SPKI_CODE_UNKNOWN] + not_loaded;
    cli_progress_clear();
    fprintf(stderr, "%" PRIu64 " samples: %" PRIu64 " recorded, %" PRIu64 " outside known code\n",
            found + outside + ambiguous, found, outside);
    if (ambiguous > 0) {
        cli_warn(path, 0,
                 "left out %" PRIu64 " samples at addresses that several units have used; "
                 "times on both sides would tell them apart",
                 ambiguous);
    }
    if (not_loaded > found) {
        cli_warn(path, 0,
                 "%" PRIu64 " samples are at a unit's address while it was not loaded; "
                 "use 'perf record -k mono', or --ignore-times",
                 not_loaded);
    }
}

static int attribute(const char *archive_path, const char *samples_path,
                     spki_attribution *attribution) {
    spk_error error;
    if (spki_attribution_begin(attribution, &error) != SPK_OK) {
        return cli_report(archive_path, &error);
    }
    spk_input *samples = cli_open_input(samples_path);
    if (!samples) {
        return CLI_FAILED;
    }
    spk_status status = spki_attribute_samples(attribution, samples, &error);
    cli_close_input(samples);
    if (status != SPK_OK) {
        return cli_report(samples_path, &error);
    }
    report_placement(samples_path, attribution->samples);
    return CLI_DONE;
}

static int record(const cli_arguments *arguments, const cli_archive *archive,
                  spk_profile_format format) {
    spki_attribution attribution = {
        .profile = spk_profile_create(NULL),
        .archive = archive->archive,
        .match = cli_flag(arguments, "site-before") ? SPK_SITE_AT_OR_BEFORE : SPK_SITE_AT_OR_AFTER,
        .ignores_times = cli_flag(arguments, "ignore-times")};
    if (!attribution.profile) {
        return cli_fail(NULL, "out of memory");
    }
    int status = attribute(archive->path, arguments->operands[1], &attribution);
    spki_attribution_end(&attribution);
    if (status == CLI_DONE) {
        status = cli_save_profile(arguments, attribution.profile, format);
    }
    spk_profile_destroy(attribution.profile);
    return status;
}

static int run(const cli_arguments *arguments) {
    spk_profile_format format;
    if (!cli_profile_format(arguments, &format)) {
        return CLI_USAGE;
    }
    if (strcmp(arguments->operands[0], "-") == 0 && strcmp(arguments->operands[1], "-") == 0) {
        return cli_usage_error(arguments, "only one input can be standard input");
    }
    cli_archive archive;
    if (!cli_open_archive(&archive, arguments->operands[0])) {
        return CLI_FAILED;
    }
    int status = record(arguments, &archive, format);
    cli_close_archive(&archive);
    return status;
}

const cli_command cli_profile_record = {
    .name = "profile record",
    .usage = "ARCHIVE SAMPLES [--format text|extbinary|folded] -o OUT",
    .summary = "Turn sampled addresses into a profile by inline stack",
    .details = "SAMPLES is the output of 'perf script', or one hexadecimal address a line.\n"
               "Record with 'perf record -k mono', so that its times match the load times.\n",
    .min_operands = 2,
    .max_operands = 2,
    .options = {CLI_OUTPUT_OPTION,
                CLI_FORMAT_OPTION,
                {"site-before", NULL, "take the site at or before a sample, not after", 0, false},
                {"ignore-times", NULL, "for samples that were timed by another clock", 0, false}},
    .run = run,
};
