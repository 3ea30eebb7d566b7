#include "cli/profile_files.h"

static int run(const cli_arguments *arguments) {
    spk_profile_format format;
    if (!cli_profile_format(arguments, &format)) {
        return CLI_USAGE;
    }
    spk_profile *profile;
    int status = cli_load_profiles(arguments, &profile);
    if (status == CLI_DONE) {
        status = cli_save_profile(arguments, profile, format);
    }
    spk_profile_destroy(profile);
    return status;
}

const cli_command cli_profile_merge = {
    .name = "profile merge",
    .usage = "IN... [--format text|extbinary|folded] -o OUT",
    .summary = "Sum sample profiles, or convert one",
    .details = "An input is in LLVM's text, raw binary or extbinary form, plain or gzipped.\n",
    .max_operands = CLI_ANY_NUMBER,
    .options = {CLI_OUTPUT_OPTION,
                CLI_FORMAT_OPTION,
                {"weighted", "N,IN", "an input that counts N times; may be repeated", 'w', false},
                CLI_NAMES_OPTION},
    .run = run,
};
