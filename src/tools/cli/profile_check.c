#include "cli/profile_files.h"
#include "cli/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void print_name(const char *name) {
    cli_print_name(stdout, (spk_bytes){name, strlen(name)});
}

static void print_caller(const spk_caller *caller) {
    printf("  %" PRIu64 " from ", caller->count);
    print_name(spk_samples_name(caller->samples));
    printf(" at line %" PRIu32, caller->location.line);
    if (caller->location.discriminator != 0) {
        printf(".%" PRIu32, caller->location.discriminator);
    }
    if (caller->function != caller->samples) {
        fputs(", inlined in ", stdout);
        print_name(spk_samples_name(caller->function));
    }
    putchar('\n');
}

static void print_contradiction(void *context, const spk_contradiction *found) {
    (void)context;
    print_name(found->callee);
    printf(" has a head count of %" PRIu64 " but is called %" PRIu64 " times:\n", found->head,
           found->calls);
    for (size_t i = 0; i < found->caller_count; i++) {
        print_caller(&found->callers[i]);
    }
}

static int read_options(const cli_arguments *arguments, spk_check_options *options) {
    const char *factor = cli_value(arguments, "factor");
    if (factor) {
        char *end;
        options->factor = strtod(factor, &end);
        if (*end || !(options->factor >= 1)) {
            return cli_usage_error(arguments, "--factor takes a number from 1, not '%s'", factor);
        }
    }
    const char *difference = cli_value(arguments, "difference");
    if (difference) {
        if (!cli_parse_number(difference, UINT64_MAX, &options->min_difference)) {
            return cli_usage_error(arguments, "--difference takes a count, not '%s'", difference);
        }
        options->min_difference += options->min_difference == 0; /* 0 would mean the default */
    }
    return CLI_DONE;
}

static int check(const cli_arguments *arguments, const spk_profile *profile,
                 const spk_check_options *options) {
    spk_check_result result;
    spk_error error;
    if (spk_profile_check(profile, options, &result, &error) != SPK_OK) {
        return cli_report(NULL, &error);
    }
    printf("judged %" PRIu64 " of %" PRIu64 " callees; contradictions: %" PRIu64 "\n",
           result.judged, result.callees, result.contradictions);
    if (result.contradictions == 0) {
        return CLI_DONE;
    }
    fflush(stdout);
    return cli_fail(arguments->operand_count == 1 ? arguments->operands[0] : NULL,
                    "counts contradict each other; samples of a compiled version may be missing");
}

static int run(const cli_arguments *arguments) {
    spk_check_options options = {.struct_size = sizeof options, .report = print_contradiction};
    spk_profile *profile = NULL;
    int status = read_options(arguments, &options);
    if (status == CLI_DONE) {
        status = cli_load_profiles(arguments, &profile);
    }
    if (status == CLI_DONE) {
        status = check(arguments, profile, &options);
    }
    spk_profile_destroy(profile);
    return status;
}

const cli_command cli_profile_check = {
    .name = "profile check",
    .usage = "IN... [--factor F] [--difference N]",
    .summary = "Find functions that are called far more often than entered",
    .details = "The inputs are summed first. A callee that is missing, has a head count of 0 or\n"
               "has a saturated count cannot be judged. A contradiction gives exit status 1.\n",
    .min_operands = 1,
    .max_operands = CLI_ANY_NUMBER,
    .options = {{"factor", "F", "report calls above F times the head count (2)", 0, false},
                {"difference", "N", "and at least N above it (100)", 0, false},
                CLI_NAMES_OPTION},
    .run = run,
};
