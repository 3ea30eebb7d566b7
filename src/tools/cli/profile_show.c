#include "cli/profile_files.h"
#include "cli/report.h"
#include "profile/model.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TOP = 20 };

typedef struct listing {
    spk_samples **functions; /* hottest first */
    size_t count;
    uint64_t whole;
    uint64_t run_samples; /* 0 if the files do not say */
} listing;

static void add_up(listing *list) {
    for (size_t i = 0; i < list->count; i++) {
        uint64_t total = spk_samples_total(list->functions[i]);
        list->whole = total > UINT64_MAX - list->whole ? UINT64_MAX : list->whole + total;
    }
}

static void keep_matches(listing *list, const char *text) {
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (strstr(spk_samples_name(list->functions[i]), text)) {
            list->functions[kept++] = list->functions[i];
        }
    }
    list->count = kept;
}

static int show(const cli_arguments *arguments, listing *list, uint64_t top) {
    size_t function_count = list->count;
    add_up(list);
    const char *wanted = cli_value(arguments, "function");
    if (wanted) {
        keep_matches(list, wanted);
        if (list->count == 0) {
            return cli_fail(NULL, "no function has '%s' in its name", wanted);
        }
    }
    printf("functions: %zu, samples: %" PRIu64 "\n", function_count, list->whole);
    if (list->run_samples > 0 && list->run_samples >= list->whole) {
        printf("shares are of these samples, which are %.1f%% of the run's %" PRIu64 "\n",
               100.0 * (double)list->whole / (double)list->run_samples, list->run_samples);
    }
    putchar('\n');
    printf("%11s %6s %11s  %s\n", "total", "share", "own", "function, and what is inlined in it");
    spk_writer writer = spk_file_writer(stdout);
    for (size_t i = 0; i < list->count && i < top; i++) {
        spk_status status = spk_samples_print(list->functions[i], list->whole,
                                              cli_flag(arguments, "lines"), &writer, NULL);
        if (status != SPK_OK) {
            return cli_fail("standard output", "%s", spk_status_text(status));
        }
    }
    if (list->count > top) {
        printf("\n%" PRIu64 " more; --top 0 shows all\n", list->count - top);
    }
    return CLI_DONE;
}

static int run(const cli_arguments *arguments) {
    uint64_t top = DEFAULT_TOP;
    const char *top_text = cli_value(arguments, "top");
    if (top_text && !cli_parse_number(top_text, UINT64_MAX, &top)) {
        return cli_usage_error(arguments, "--top takes a number, not '%s'", top_text);
    }
    spk_profile *profile;
    int status = cli_load_profiles(arguments, &profile);
    if (status == CLI_DONE) {
        listing list = {.count = spk_profile_functions(profile, NULL, 0),
                        .run_samples = profile->run_samples};
        list.functions = calloc(list.count + 1, sizeof *list.functions);
        if (list.functions) {
            spk_profile_functions(profile, list.functions, list.count);
            status = show(arguments, &list, top > 0 ? top : UINT64_MAX);
        } else {
            status = cli_fail(NULL, "out of memory");
        }
        free(list.functions);
    }
    spk_profile_destroy(profile);
    return status;
}

const cli_command cli_profile_show = {
    .name = "profile show",
    .usage = "IN... [--top N] [--function TEXT] [--lines]",
    .summary = "List a profile's hottest functions and their inline trees",
    .details = "'own' is the part of a total that no inlined callee accounts for.\n",
    .min_operands = 1,
    .max_operands = CLI_ANY_NUMBER,
    .options = {{"top", "N", "how many functions: 20 by default, 0 for all", 0, false},
                {"function", "TEXT", "only functions with this in their name", 0, false},
                {"lines", NULL, "also the counts and call targets of each line", 0, false},
                CLI_NAMES_OPTION},
    .run = run,
};
