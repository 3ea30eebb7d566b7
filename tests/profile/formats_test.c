#include "profile/formats.h"
#include "profile_support.h"

TestSuite(formats, .timeout = 120);

Test(formats, how_a_text_file_was_saved_changes_nothing) {
    const char *clean = "f:9:1\n 1: 2 g:3\n 2.1: h:4\n  0: 4\n !Attributes: 1\n";
    const char *variants[] = {
        "f:9:1\r\n 1: 2 g:3\r\n 2.1: h:4\r\n  0: 4\r\n !Attributes: 1\r\n",
        "\357\273\277f:9:1\n 1: 2 g:3\n 2.1: h:4\n  0: 4\n !Attributes: 1",
        "\n\nf:9:1\n \n 1: 2 g:3\n\n 2.1: h:4\n\t\n  0: 4\n !Attributes: 1\n\n",
        "f:9:1  \n 1: 2 g:3 \n 2.1: h:4\t\n  0: 4 \r\n !Attributes: 1 \n",
        "f:9:1\n\t1:\t2\tg:3\n\t2.1:\th:4\n\t\t0:  4\n\t!Attributes:1\n",
        "# a:1:1\nf:9:1\n # 5: 5\n 2.1: h:4\n  0.0: 4\n 1: 2 g:3\n !Attributes: 1\n"};
    for (size_t i = 0; i < SPKI_COUNT_OF(variants); i++) {
        spk_profile *profile = profile_from(variants[i]);
        expect_written(profile, SPK_PROFILE_TEXT, clean);
        spk_profile_destroy(profile);
    }
}

static void expect_refusal(const void *data, size_t size, spk_status status, uint64_t line,
                           const char *cause) {
    spk_profile *profile;
    spk_error error = {0};
    cr_assert_eq(try_read(&profile, data, size, NULL, &error), status, "%s", cause);
    cr_expect_eq(error.line, line, "%s", error.message);
    cr_expect(strstr(error.message, cause), "'%s' lacks '%s'", error.message, cause);
}

Test(formats, a_bad_line_is_refused_by_its_number) {
    static const struct {
        const char *text;
        uint64_t line;
        const char *cause;
    } cases[] = {{"f:1\n", 1, "NAME:TOTAL:HEAD"},
                 {"# note\rf:1:1\r", 1, "not in CR"},
                 {":1:1\n", 1, "NAME:TOTAL:HEAD"},
                 {"f:-1:1\n", 1, "NAME:TOTAL:HEAD"},
                 {"f:18446744073709551616:1\n", 1, "64 bits"},
                 {"\n 1: 1\n", 2, "before the first function"},
                 {"f:1:1\n\n# note\n 65536: 1\n", 4, "0 to 65535"},
                 {"f:1:1\n -1: 1\n", 2, "0 to 65535"},
                 {"f:1:1\n 1.4294967296: 1\n", 2, "32 bits"},
                 {"f:1:1\n 1:1\n", 2, "LINE[.DISCRIMINATOR]: "},
                 {"f:1:1\n 1:\n", 2, "a count"},
                 {"f:1:1\n 1: 1x\n", 2, "a count"},
                 {"f:1:1\n 1: g\n", 2, "NAME:TOTAL"},
                 {"f:1:1\n 1: 1 g\n", 2, "NAME:COUNT"},
                 {"f:1:1\n 1: 1 :2\n", 2, "NAME:COUNT"},
                 {"f:1:1\n 1: 1 g:99999999999999999999\n", 2, "64 bits"},
                 {"f:1:1\n !Flatter\n", 2, "!CFGChecksum"},
                 {"f:1:1\n 1: g:1\n  !Flat\n", 3, "callee cannot be '!Flat'"},
                 {"f:1:1\n !Flat\n 1: 1\n", 3, "must come last"},
                 {"f:1:1\n !Attributes: 1\n 1: 1\n", 3, "must come last"},
                 {"f:1:1\n !CFGChecksum: 1\nf:1:1\n !CFGChecksum: 2\n", 4, "another checksum"},
                 {"f:1:1\n[f]:1:1\n", 2, "mixed"},
                 {"[f:1:1\n", 1, "']'"},
                 {"[:1:1\n", 1, "']'"},
                 {"[]:1:1\n", 1, "end in a name"},
                 {"[f @ g]:1:1\n", 1, "before each ' @ '"}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        expect_refusal(cases[i].text, strlen(cases[i].text), SPK_ERROR_BAD_INPUT, cases[i].line,
                       cases[i].cause);
    }
    expect_refusal("f:1:1\ng\0:1:1\n", 13, SPK_ERROR_BAD_INPUT, 2, "0 byte");
}

typedef enum role { FUNCTION, CALLEE, TARGET, CONTEXT } role;

static spk_profile *profile_with_name(const char *name, role as) {
    spk_profile *profile = spk_profile_create(NULL);
    spk_samples *samples;
    if (as == CONTEXT) {
        spk_profile_add_context(profile, &(spk_call_site){name, {1, 0}}, 1, "f", &samples);
    } else {
        samples = function_in(profile, as == FUNCTION ? name : "f");
    }
    if (as == CALLEE) {
        samples = callee_in(samples, 1, name);
    } else if (as == TARGET) {
        spk_samples_add_target(samples, at_line(1), name, 1, 1);
    }
    spk_samples_add_total(samples, 1, 1);
    return profile;
}

static void expect_round_trip(const spk_profile *profile, spk_profile_format format) {
    test_output file = written(profile, format);
    spk_profile *read;
    cr_assert_eq(try_read(&read, file.data, file.size, NULL, NULL), SPK_OK);
    test_output before = written(profile, SPK_PROFILE_EXTBINARY);
    test_output after = written(read, SPK_PROFILE_EXTBINARY);
    cr_assert(before.size == after.size && memcmp(before.data, after.data, after.size) == 0);
    free(file.data);
    free(before.data);
    free(after.data);
    spk_profile_destroy(read);
}

Test(formats, text_carries_a_name_exactly_or_refuses_it_before_writing) {
    enum { F = 1 << FUNCTION, I = 1 << CALLEE, T = 1 << TARGET, C = 1 << CONTEXT };
    static const struct {
        const char *name;
        int refused_as;
    } cases[] = {{"a b<c, d>(e);", 0},
                 {"#f", F},
                 {"[f]", F},
                 {"\xEF\xBB\xBF!", F},
                 {"\xFE\xFF!", F},
                 {" f", F | I | T},
                 {"f ", 0},
                 {"9lives", I},
                 {"vtables V", I},
                 {"vtables", 0},
                 {"a:1 b", T | C},
                 {"a::b:1", C},
                 {"::f", T | C},
                 {"a @ b", C},
                 {"a @", 0},
                 {"!Attributes", 0},
                 {"a\nb", F | I | T | C},
                 {"a\r", F | I | T | C},
                 {"\xC2\x9B", F | I | T | C}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        for (role as = FUNCTION; as <= CONTEXT; as++) {
            spk_profile *profile = profile_with_name(cases[i].name, as);
            bool refused = cases[i].refused_as >> as & 1;
            test_output output = {0};
            spk_writer writer = test_writer(&output);
            spk_error error = {0};
            cr_assert_eq(spk_profile_write(profile, SPK_PROFILE_TEXT, &writer, &error),
                         refused ? SPK_ERROR_UNSUPPORTED : SPK_OK, "case %zu as %d", i, as);
            cr_assert(!refused || (output.writes == 0 && strstr(error.message, "extbinary")));
            expect_round_trip(profile, refused ? SPK_PROFILE_EXTBINARY : SPK_PROFILE_TEXT);
            free(output.data);
            spk_profile_destroy(profile);
        }
    }
}

Test(formats, a_name_is_one_frame_of_a_folded_stack) {
    static const char *const cases[][2] = {{"f(La/B;)V", "f;f(La/B\\x3b)V 1\n"},
                                           {"a\\x3b", "f;a\\x5cx3b 1\n"},
                                           {"a\nb 5", "f;a\\x0ab\\x205 1\n"},
                                           {"#a#b c", "f;\\x23a#b c 1\n"},
                                           {" a ", "f;\\x20a\\x20 1\n"}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        spk_profile *profile = profile_with_name(cases[i][0], CALLEE);
        expect_written(profile, SPK_PROFILE_FOLDED, cases[i][1]);
        spk_profile_destroy(profile);
    }
}

Test(formats, each_level_of_inlining_is_one_more_space) {
    enum { DEPTH = 200 };
    static char text[DEPTH * (DEPTH + 80)] = "f:1:1\n";
    for (int depth = 1; depth <= DEPTH; depth++) {
        sprintf(text + strlen(text), "%*s65535.4294967295: %ju\n%*s1: g:1\n", depth, "",
                (uintmax_t)UINT64_MAX, depth, "");
    }
    spk_profile *profile = profile_from(text);
    expect_written(profile, SPK_PROFILE_TEXT, text);
    spk_profile_destroy(profile);
}

Test(formats, contexts_fold_into_stacks) {
    spk_profile *profile = profile_from("[a:1 @ b]:5:0\n 1: c:2\n[a:2 @ b]:10:0\n[a]:1:0\n");
    expect_written(profile, SPK_PROFILE_FOLDED, "a 1\na;b 13\na;b;c 2\n");
    spk_profile_destroy(profile);
}

Test(formats, an_empty_profile_goes_through_each_format) {
    spk_profile *profile = profile_from("");
    expect_written(profile, SPK_PROFILE_TEXT, "");
    expect_written(profile, SPK_PROFILE_FOLDED, "");
    expect_round_trip(profile, SPK_PROFILE_EXTBINARY);
    spk_profile_destroy(profile);
}

Test(formats, the_flat_mark_is_read_and_dropped) {
    spk_profile *profile = profile_from("f:9:1\n 1: 9\n !CFGChecksum: 4\n !Flat\ng:1:0\n !Flat\n");
    expect_written(profile, SPK_PROFILE_TEXT,
                   "f:9:1\n 1: 9\n !CFGChecksum: 4\ng:1:0\n !CFGChecksum: 0\n");
    spk_profile_destroy(profile);
}

Test(formats, vtable_counts_are_not_taken_for_a_callee) {
    static const char text[] = "f:9:1\n 1: 4 g:3\n 1: vtables V:3 W:1 \n";
    expect_refusal(text, strlen(text), SPK_ERROR_UNSUPPORTED, 3, "vtable counts");
}

Test(formats, bytes_after_the_last_section_are_not_dropped) {
    test_output file = test_file("profile/golden/cart.extbinary");
    spk_writer writer = test_writer(&file);
    cr_assert_eq(writer.write(writer.context, &(spk_bytes){"f:1:1\n", 6}, 1), SPK_OK);
    expect_refusal(file.data, file.size, SPK_ERROR_BAD_INPUT, 0, "6 bytes follow the last section");
    free(file.data);
}

Test(formats, extbinary_that_is_cut_short_is_refused) {
    test_output file = test_file("profile/golden/probes.extbinary");
    for (size_t size = SPKI_PROFILE_MAGIC_BYTES; size < file.size; size++) {
        expect_refusal(file.data, size, SPK_ERROR_BAD_INPUT, 0, "cut short");
    }
    free(file.data);
}

Test(formats, what_extbinary_may_hold_and_we_do_not_know_is_refused_by_name) {
    enum { VERSION = 9, COUNT = 10, FIRST_ROW = 18, NAMES_ROW = FIRST_ROW + 32, OWN_FLAGS = 12 };
    static const struct {
        size_t offset;
        char byte;
        spk_status status;
        const char *cause;
    } cases[] = {{VERSION, 104, SPK_ERROR_UNSUPPORTED, "version 104"},
                 {COUNT + 5, 1, SPK_ERROR_LIMIT, "limit of 64"},
                 {FIRST_ROW + OWN_FLAGS, 32, SPK_ERROR_UNSUPPORTED, "vtable counts"},
                 {FIRST_ROW, 9, SPK_ERROR_UNSUPPORTED, "section type 9"},
                 {NAMES_ROW + OWN_FLAGS, 8, SPK_ERROR_UNSUPPORTED, "name table"}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        test_output file = test_file("profile/golden/cart.extbinary");
        file.data[cases[i].offset] = cases[i].byte;
        expect_refusal(file.data, file.size, cases[i].status, 0, cases[i].cause);
        free(file.data);
    }
}

Test(formats, a_few_bytes_cannot_claim_a_huge_section) {
    static const struct {
        uint64_t size;
        spk_status status;
    } cases[] = {{UINT64_C(1) << 40, SPK_ERROR_LIMIT}, {1 << 29, SPK_ERROR_BAD_INPUT}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        enum { HEADER_SIZE = 50 };
        test_heap heap = {0};
        spk_allocator allocator = test_allocator(&heap);
        spki_byte_builder file = {.allocator = &allocator};
        spki_put_uleb(&file, SPKI_PROFILE_MAGIC | SPKI_KIND_EXTBINARY);
        spki_put_uleb(&file, SPKI_PROFILE_VERSION);
        uint64_t header[] = {1, SPKI_SECTION_NAMES, SPKI_SECTION_COMPRESSED, HEADER_SIZE, 8 - i};
        for (size_t field = 0; field < SPKI_COUNT_OF(header); field++) {
            spki_put_le(&file, header[field], sizeof *header);
        }
        spki_put_uleb(&file, cases[i].size);
        spki_put_bytes(&file, "\1x", 2);
        spk_profile *profile;
        cr_assert_eq(try_read(&profile, file.bytes.items, file.bytes.count, &allocator, NULL),
                     cases[i].status);
        cr_assert_lt(heap.peak_bytes, 10000);
        spki_byte_builder_release(&file);
    }
}
