/* Describes sample/sign.src as a JIT would, and writes OBJECT and PROFILE for llvm-cov. */
#include <scopepack/coverage.h>
#include <stdlib.h>

/* The example of docs/coverage.md, with a macro and a comment. */
static void describe_sign(spk_coverage *coverage) {
    spk_coverage_function *sign = spk_coverage_add_function(coverage, "sign", 1, "sign.src");
    spk_counter entry = spk_coverage_new_counter(sign);
    spk_counter then = spk_coverage_new_counter(sign);
    spk_counter otherwise = spk_coverage_difference(sign, entry, then);

    spk_coverage_add_code(sign, SPK_OWN_VIEW, (spk_source_range){4, 12, 6, 6}, otherwise);
    spk_coverage_add_code(sign, SPK_OWN_VIEW, (spk_source_range){2, 16, 4, 6}, then);
    spk_coverage_add_code(sign, SPK_OWN_VIEW, (spk_source_range){1, 12, 9, 2}, entry);
    spk_coverage_add_gap(sign, SPK_OWN_VIEW, (spk_source_range){4, 6, 4, 12}, otherwise);
    spk_coverage_add_branch(sign, SPK_OWN_VIEW, (spk_source_range){2, 9, 2, 14}, then, otherwise);
    spk_coverage_add_skipped(sign, SPK_OWN_VIEW, (spk_source_range){7, 0, 7, 0});
    uint32_t macro = spk_coverage_add_expansion(sign, SPK_OWN_VIEW,
                                                (spk_source_range){3, 13, 3, 18}, "macros.src");
    spk_coverage_add_code(sign, macro, (spk_source_range){1, 15, 1, 17}, then);

    const uint64_t interpreted[] = {4, 1};
    const uint64_t compiled[] = {6, 2};
    spk_coverage_add_counts(sign, interpreted, 2);
    spk_coverage_add_counts(sign, compiled, 2);
}

/* Another thread's increment of the entry was lost, so entry - then is negative. */
static void describe_raced(spk_coverage *coverage) {
    spk_coverage_function *raced = spk_coverage_add_function(coverage, "raced", 2, "sign.src");
    spk_counter entry = spk_coverage_new_counter(raced);
    spk_counter then = spk_coverage_new_counter(raced);
    spk_counter otherwise = spk_coverage_difference(raced, entry, then);
    spk_coverage_add_code(raced, SPK_OWN_VIEW, (spk_source_range){10, 13, 13, 2}, entry);
    spk_coverage_add_branch(raced, SPK_OWN_VIEW, (spk_source_range){11, 9, 11, 10}, then,
                            otherwise);
    spk_coverage_add_code(raced, SPK_OWN_VIEW, (spk_source_range){11, 19, 12, 13}, otherwise);
    spk_coverage_add_counts(raced, (const uint64_t[]){5, 6}, 2);
}

/* Functions that never ran, and enough of them for the profile's buckets to have chains. */
static void describe_others(spk_coverage *coverage) {
    for (uint32_t i = 0; i < 40; i++) {
        char name[16];
        snprintf(name, sizeof name, "other %u", i);
        spk_coverage_function *other = spk_coverage_add_function(coverage, name, 0, "sign.src");
        spk_coverage_add_code(other, SPK_OWN_VIEW, (spk_source_range){14, i + 1, 14, i + 2},
                              i ? spk_coverage_new_counter(other) : SPK_NEVER);
        if (i % 2) {
            spk_coverage_add_counts(other, (const uint64_t[]){i}, 1);
        }
    }
    spk_coverage_add_function(coverage, "with no region", 0, "sign.src");
}

int main(int argc, char **argv) {
    if (argc != 5) {
        fputs("usage: write-coverage-sample DIRECTORY VERSION OBJECT PROFILE\n", stderr);
        return 2;
    }
    spk_coverage_options options = {.struct_size = sizeof options,
                                    .directory = argv[1],
                                    .version = (uint32_t)strtoul(argv[2], NULL, 10)};
    spk_coverage *coverage = spk_coverage_create(&options, NULL);
    describe_sign(coverage);
    describe_raced(coverage);
    describe_others(coverage);

    FILE *object = fopen(argv[3], "wb");
    FILE *profile = fopen(argv[4], "wb");
    spk_writer to_object = spk_file_writer(object);
    spk_writer to_profile = spk_file_writer(profile);
    size_t clamped = 0;
    spk_error error = {.message = "cannot open or close a file"};
    bool written =
        object && profile &&
        spk_coverage_write(coverage, &to_object, &to_profile, &clamped, &error) == SPK_OK;
    written &= object && fclose(object) == 0;
    written &= profile && fclose(profile) == 0;
    spk_coverage_destroy(coverage);
    if (!written) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%zu clamped\n", clamped);
    return 0;
}
