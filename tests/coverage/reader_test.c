/* Files that are damaged, too new, or odd but legal. */
#include "coverage/formats.h"
#include "coverage/helpers.h"

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

static written_files files;
static spk_coverage *coverage;
static spk_error error;

/* Two functions: "f", whose one region has counter 0, and "g", which looks like a dummy. */
static void start(void) {
    coverage = spk_coverage_create(NULL, NULL);
    spk_coverage_function *g = spk_coverage_add_function(coverage, "g", 0, "/f.src");
    spk_coverage_add_code(g, SPK_OWN_VIEW, on_line(2), SPK_NEVER);
    spk_coverage_function *f = spk_coverage_add_function(coverage, "f", 7, "/f.src");
    spk_coverage_add_code(f, SPK_OWN_VIEW, on_line(1), spk_coverage_new_counter(f));
    cr_assert_eq(write_files(coverage, &files, NULL), SPK_OK);
}

static void finish(void) {
    spk_coverage_destroy(coverage);
    free_files(&files);
}

TestSuite(reader, .init = start, .fini = finish);

static spk_status read_object(size_t size) {
    spk_coverage_destroy(coverage);
    return spk_coverage_read(&coverage, files.object.data, size, NULL, &error);
}

static char *find_in_object(const void *bytes, size_t size) {
    char *found = memmem(files.object.data, files.object.size, bytes, size);
    cr_assert_not_null(found);
    return found;
}

/* A function's record starts with the MD5 of its name. */
static char *find_record(char name) {
    uint8_t md5[8];
    for (size_t i = 0; i < sizeof md5; i++) {
        md5[i] = (uint8_t)(spki_md5_u64(&name, 1) >> 8 * i);
    }
    return find_in_object(md5, sizeof md5);
}

/* Gives a new coverage the function "m", with this mapping, in a unit of one file. */
static bool decode(const uint8_t *mapping, size_t size) {
    spk_coverage_destroy(coverage);
    coverage = spk_coverage_create(NULL, NULL);
    const char *path = spki_coverage_keep_path(coverage, "/m.src", 6);
    return spki_decode_mapping(spki_byte_reader_of((spk_bytes){mapping, size}), &path, 1,
                               spki_coverage_new_function(coverage, "m", 1, 0));
}

static void expect_damage(const uint8_t *mapping, size_t size, const char *text) {
    cr_assert_not(decode(mapping, size));
    expect_error(spk_coverage_error(coverage), SPK_ERROR_BAD_INPUT, text);
}

Test(reader, the_real_record_wins_over_a_dummy_before_it) {
    memcpy(find_record('g'), find_record('f'), 8);
    cr_assert_eq(read_object(files.object.size), SPK_OK);
    cr_assert_null(spk_coverage_function_at(coverage, 1));
    cr_assert_eq(evaluate(coverage, "f").hash, 7);
}

Test(reader, the_real_record_wins_over_a_dummy_after_it) {
    enum { RECORD_SIZE = 40 };
    char dummy[RECORD_SIZE];
    char *first = find_record('g');
    memcpy(dummy, first, RECORD_SIZE);
    memcpy(first, find_record('f'), RECORD_SIZE);
    memcpy(first + RECORD_SIZE + 8, dummy + 8, RECORD_SIZE - 8);
    cr_assert_eq(read_object(files.object.size), SPK_OK);
    cr_assert_null(spk_coverage_function_at(coverage, 1));
    cr_assert_eq(evaluate(coverage, "f").hash, 7);
}

Test(reader, another_version_is_named) {
    char *version = find_in_object(BYTES(0, 0, 0, 0, 5, 0, 0, 0)) + 4;
    *version = 7;
    read_object(files.object.size);
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "too new: its version field is 7");
    *version = 4;
    read_object(files.object.size);
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "too old");
    cr_assert_null(coverage);
}

static void expect_only_f_is_read(const char *cause) {
    cr_assert_eq(read_object(files.object.size), SPK_OK);
    cr_assert_eq(spk_coverage_left_out(coverage, &error), 1);
    expect_error(&error, SPK_ERROR_BAD_INPUT, cause);
    cr_assert_null(spk_coverage_find_function(coverage, "g"));
    cr_assert_null(spk_coverage_function_at(coverage, 1));
    cr_assert_eq(read_counts(coverage, "f\n7\n1\n5\n", 8, NULL), SPK_OK);
    cr_assert_eq(evaluate(coverage, "f").regions[0].count, 5);
}

enum { RECORD_UNIT = 20, RECORD_MAPPING = 28 };

Test(reader, a_record_with_no_name_is_left_out) {
    *find_in_object("g\1f", 3) = 'h';
    expect_only_f_is_read("name is not in __llvm_prf_names");
}

Test(reader, a_record_with_no_unit_is_left_out) {
    find_record('g')[RECORD_UNIT] ^= 1;
    expect_only_f_is_read("unit is not in __llvm_covmap (its name is g)");
}

Test(reader, a_record_with_a_damaged_mapping_is_left_out) {
    find_record('g')[RECORD_MAPPING + 1] = 9;
    expect_only_f_is_read("of g is damaged: it names a file that its unit lacks");
}

Test(reader, a_file_with_no_usable_record_is_an_error) {
    cr_assert(read_object(files.object.size) == SPK_OK && !spk_coverage_left_out(coverage, NULL));
    *find_in_object("/f.src", 6) = 'x';
    cr_assert(read_object(files.object.size) == SPK_ERROR_BAD_INPUT && !coverage);
    expect_error(&error, SPK_ERROR_BAD_INPUT, "unit is not in __llvm_covmap");
}

Test(reader, compressed_text_must_inflate) {
    find_in_object("g\1f", 3)[-1] = 3;
    read_object(files.object.size);
    expect_error(&error, SPK_ERROR_BAD_INPUT, "does not inflate");
}

Test(reader, each_truncation_is_an_error) {
    for (size_t size = 0; size < files.profile.size; size++) {
        cr_assert(size == 0 || read_counts(coverage, files.profile.data, size, NULL) != SPK_OK);
    }
    for (size_t size = 0; size < files.object.size; size++) {
        cr_assert_eq(read_object(size), SPK_ERROR_BAD_INPUT, "at %zu", size);
    }
}

Test(reader, a_damaged_mapping_names_its_fault) {
    /* Views, their files, expressions, regions, then a region's header and range. */
    cr_assert(decode(BYTES(1, 0, 0, 1, 1, 1, 1, 0, 9)));
    expect_damage(BYTES(1, 0, 0, 1, 1, 1, 1, 0), "of m is damaged: it is cut short");
    expect_damage(BYTES(1, 1, 0, 1, 1, 1, 1, 0, 9), "a file that its unit lacks");
    expect_damage(BYTES(1, 0, 0, 0), "no regions");
    expect_damage(BYTES(1, 0, 0, 1, 2, 1, 1, 0, 9), "an expression that does not exist");
    expect_damage(BYTES(1, 0, 2, 7, 1, 1, 2, 1, 3, 1, 1, 0, 9), "depends on itself");
    expect_damage(BYTES(1, 0, 0, 1, 1 << 3 | 4, 1, 1, 0, 9), "an expansion names a file");
    expect_damage(BYTES(1, 0, 0, 1, 7 << 3, 1, 1, 0, 9), "unknown kind");
    expect_damage(BYTES(1, 0, 0, 1, 1, 1, 9, 0, 8), "ends before it starts");
    expect_damage(BYTES(1, 0, 0, 1, 1, 255, 255, 255, 255, 31, 1, 0, 9), "too large");
}

Test(reader, an_expression_may_name_a_later_one) {
    /* e0 = e1 - c1, and e1 = c0 + c0. */
    cr_assert(decode(BYTES(1, 0, 2, 7, 5, 1, 1, 1, 2, 1, 1, 0, 9)));
    spk_coverage_add_counts(spk_coverage_function_at(coverage, 0), (const uint64_t[]){10, 3}, 2);
    cr_assert_eq(evaluate(coverage, "m").regions[0].count, 17);
}

Test(reader, mcdc_regions_are_read_but_not_written) {
    written_files refused = {0};
    cr_assert(decode(BYTES(1, 0, 0, 1, 5 << 3, 0, 2, 1, 1, 0, 9)));
    write_files(coverage, &refused, &error);
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "MC/DC");
    free_files(&refused);
}

Test(reader, two_views_that_expand_each_other_have_no_count) {
    cr_assert(decode(BYTES(2, 0, 0, 0, 1, 1 << 3 | 4, 1, 1, 0, 9, 1, 4, 1, 1, 0, 9)));
    cr_assert_eq(evaluate(coverage, "m").regions[0].counter, SPK_NEVER);
}

static spk_status read_text(const char *text) {
    return read_counts(coverage, text, strlen(text), &error);
}

Test(reader, counts_of_another_build_are_not_used) {
    cr_assert_eq(read_text("f\n8\n1\n50\n\nf\n7\n0\n\ng\n0\n1\n4\n"), SPK_OK);
    cr_assert(evaluate(coverage, "f").mismatched && evaluate(coverage, "g").mismatched);
    cr_assert_eq(read_text("f\n7\n1\n5\n\nunknown\n7\n1\n9\n\nf\n7\n1\n6\n"), SPK_OK);
    spk_coverage_report report = evaluate(coverage, "f");
    cr_assert(!report.mismatched && report.regions[0].count == 11);
}

Test(reader, a_bad_text_profile_names_its_line) {
    const struct {
        const char *text, *message;
        uint64_t line;
    } cases[] = {{"f\n\nseven\n", "a function's hash, not \"seven\"", 3},
                 {"# a note\rf\r7\r1\r5\r", "not in CR", 1},
                 {"f\r7\r1\r5\r", "not in CR", 1},
                 {"\xFF\xFE"
                  "f",
                  "UTF-16", 1},
                 {"f\n7\n1\n-1\n", "a count, not \"-1\"", 4},
                 {"f\n7\n1\n18446744073709551616\n", "a count", 4},
                 {"f\n7\n99999999999999\n1\n", "the profile ends", 4},
                 {"f\n7\n1\n1\n2\ng\n", "fewer counts", 6},
                 {"f\n7\n1\n1\n$2\n0x1\ng\n", "MC/DC bitmap", 7},
                 {"f\n7\n1\n1\n1\n0\n1\n1\ng\n", "a value and its count", 9}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        read_text(cases[i].text);
        expect_error(&error, SPK_ERROR_BAD_INPUT, cases[i].message);
        cr_assert_eq(error.line, cases[i].line);
    }
}

Test(reader, a_profile_of_another_kind_or_version_is_named) {
    read_text("# IR level\n:ir\nf\n7\n1\n1\n");
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "-fprofile-instr-generate");
    read_text("\x81rforpl\xFF");
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "raw profile");
    error.status = SPK_OK;
    read_text("\xFFlprofr\x81");
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "raw profile");
    read_text(":temporal_prof_traces\n");
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "flag :temporal_prof_traces");
    files.profile.data[15] = 1;
    read_counts(coverage, files.profile.data, files.profile.size, &error);
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "-fprofile-instr-generate");
    files.profile.data[8] = 99;
    read_counts(coverage, files.profile.data, files.profile.size, &error);
    expect_error(&error, SPK_ERROR_UNSUPPORTED, "version 99");
}
