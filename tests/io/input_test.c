#include "io/input.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static spk_input *open_text(const char *text, size_t size) {
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, text, size, NULL, NULL), SPK_OK);
    return input;
}

static void expect_line(spk_input *input, const char *text, uint64_t number, bool complete) {
    spki_line line;
    cr_assert(spki_read_line(input, &line));
    cr_assert_str_eq(line.text, text);
    cr_assert_eq(line.size, strlen(text));
    cr_assert_eq(line.number, number);
    cr_assert_eq(line.complete, complete);
}

/* Reads to the end, and closes the input. */
static spk_status count_lines(spk_input *input, size_t *count, spk_error *error) {
    spki_line line;
    for (*count = 0; spki_read_line(input, &line); ++*count) {
    }
    spk_status status = spki_input_status(input, error);
    spk_input_close(input);
    return status;
}

Test(input, drops_marks_line_endings_and_blank_lines_but_counts_them) {
    static const char text[] = "\xEF\xBB\xBFone\r\n\r\n \t\n two \nthree";
    spk_input *input = open_text(text, sizeof text - 1);
    expect_line(input, "one", 1, true);
    expect_line(input, " two ", 4, true);
    expect_line(input, "three", 5, false);
    size_t rest;
    cr_assert_eq(count_lines(input, &rest, NULL), SPK_OK);
    cr_assert_eq(rest, 0);
}

Test(input, a_zero_byte_is_part_of_its_line) {
    spk_input *input = open_text("\0a\n", 3);
    spki_line line;
    cr_assert(spki_read_line(input, &line));
    cr_assert_eq(line.size, 2);
    spk_input_close(input);
}

Test(input, peeking_consumes_nothing_and_reading_all_has_a_limit) {
    spk_input *input = open_text("abc\ndef", 7);
    cr_assert_eq(spki_input_peek(input, 2).size, 2);
    cr_assert_eq(spki_input_peek(input, 100).size, 7);
    expect_line(input, "abc", 1, true);
    spk_bytes all;
    cr_assert_eq(spki_input_read_all(input, 3, &all, NULL), SPK_OK);
    cr_assert_eq(all.size, 3);
    cr_assert_arr_eq(all.data, "def", 3);
    spk_input_close(input);

    input = open_text("abcd", 4);
    cr_assert_eq(spki_input_read_all(input, 3, &all, NULL), SPK_ERROR_LIMIT);
    spk_input_close(input);
}

Test(input, takes_a_line_at_the_limit_and_refuses_one_byte_more) {
    size_t size = SPK_MAX_LINE_BYTES + 2, count;
    char *text = malloc(size);
    cr_assert_not_null(text);
    memset(text, 'x', size);
    text[size - 2] = '\r';
    text[size - 1] = '\n';
    cr_assert_eq(count_lines(open_text(text, size), &count, NULL), SPK_OK);
    cr_assert_eq(count, 1);
    text[size - 2] = 'x';
    spk_error error;
    cr_assert_eq(count_lines(open_text(text, size), &count, &error), SPK_ERROR_LIMIT);
    cr_assert_eq(error.line, 1);
    free(text);
}

Test(input, reads_gzip_and_refuses_it_cut_short_anywhere) {
    char path[] = "/tmp/scopepack-XXXXXX";
    gzFile file = gzdopen(mkstemp(path), "wb");
    for (int i = 0; i < 20; i++) {
        gzprintf(file, "line %d\n", i);
    }
    gzflush(file, Z_FINISH);
    off_t whole = gzoffset(file);
    gzclose(file);
    for (off_t size = whole; size >= 2; size--) {
        spk_input *input;
        size_t count;
        cr_assert_eq(truncate(path, size), 0);
        cr_assert_eq(spk_input_open(&input, path, NULL, NULL), SPK_OK);
        cr_assert_eq(count_lines(input, &count, NULL),
                     size == whole ? SPK_OK : SPK_ERROR_BAD_INPUT);
        cr_assert(size < whole || count == 20);
    }
    unlink(path);
}

Test(input, names_the_cause_when_a_file_cannot_be_read) {
    spk_input *input;
    spk_error error;
    size_t count;
    cr_assert_eq(spk_input_open(&input, "/no/such/file", NULL, &error), SPK_ERROR_IO);
    cr_assert_null(input);
    cr_assert_eq(spk_input_open(&input, "/", NULL, &error), SPK_OK);
    cr_assert_eq(count_lines(input, &count, &error), SPK_ERROR_IO);
    cr_assert_str_eq(error.message, "Is a directory");
}

static void append_member(const char *path, const char *text) {
    gzFile file = gzopen(path, "ab");
    gzputs(file, text);
    cr_assert_eq(gzclose(file), Z_OK);
}

static void append_bytes(const char *path, const char *bytes, size_t size, size_t times) {
    FILE *file = fopen(path, "ab");
    cr_assert_not_null(file);
    for (size_t i = 0; i < times; i++) {
        cr_assert_eq(fwrite(bytes, 1, size, file), size);
    }
    cr_assert_eq(fclose(file), 0);
}

static spk_status count_lines_of(const char *path, size_t *count, spk_error *error) {
    spk_input *input;
    cr_assert_eq(spk_input_open(&input, path, NULL, NULL), SPK_OK);
    return count_lines(input, count, error);
}

Test(input, after_gzip_data_come_only_members_and_padding) {
    static const char *const tails[] = {"plain\n", "x", "\x1F"};
    for (size_t i = 0; i < 2 * sizeof tails / sizeof *tails; i++) {
        char path[] = "/tmp/scopepack-XXXXXX";
        size_t count;
        spk_error error;
        close(mkstemp(path));
        append_member(path, "one\ntw");
        append_member(path, "");
        append_member(path, "o\nthree\n");
        append_bytes(path, "", 1, i % 2 * 100000);
        cr_assert(count_lines_of(path, &count, NULL) == SPK_OK && count == 3);
        append_bytes(path, tails[i / 2], strlen(tails[i / 2]), 1);
        cr_assert_eq(count_lines_of(path, &count, &error), SPK_ERROR_BAD_INPUT);
        cr_assert(error.line == 4 && strstr(error.message, "not gzipped"), "%s", error.message);
        unlink(path);
    }
}

Test(input, utf16_is_named_with_or_without_its_mark) {
    static const char *const texts[] = {"\xFF\xFE{\0", "\xFE\xFF\0{", "#\0\n\0", "\0\n\0f"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++) {
        size_t count;
        spk_error error;
        cr_assert_eq(count_lines(open_text(texts[i], 4), &count, &error), SPK_ERROR_BAD_INPUT);
        cr_assert(count == 0 && strstr(error.message, "UTF-16"));
    }
}

Test(input, null_pointers_are_misuse) {
    spk_input *input;
    size_t count;
    cr_assert_eq(spk_input_open(NULL, "-", NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_input_open_memory(NULL, "", 0, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert(spk_input_open(&input, NULL, NULL, NULL) == SPK_ERROR_MISUSE && !input);
    cr_assert(spk_input_open_memory(&input, NULL, 1, NULL, NULL) == SPK_ERROR_MISUSE && !input);
    spk_input_on_progress(NULL, NULL, NULL);
    cr_assert_eq(count_lines(NULL, &count, NULL), SPK_ERROR_MISUSE);
}

Test(input, each_allocation_may_fail) {
    spk_status status = SPK_ERROR_MEMORY;
    for (size_t fail_at = 1; status == SPK_ERROR_MEMORY; fail_at++) {
        test_heap heap = {.fail_at = fail_at};
        spk_allocator allocator = test_allocator(&heap);
        spk_input *input;
        size_t count;
        status = spk_input_open(&input, "/dev/null", &allocator, NULL);
        status = input ? count_lines(input, &count, NULL) : status;
        cr_assert_eq(status, heap.allocations < fail_at ? SPK_OK : SPK_ERROR_MEMORY);
        cr_assert_eq(heap.live_bytes, 0);
    }
}

static void cancel(void *back, uint64_t done, uint64_t total) {
    cr_assert(done > 0 && done <= total);
    longjmp(*(jmp_buf *)back, 1);
}

Test(input, no_line_is_lost_when_the_progress_callback_never_returns) {
    enum { LINES = 100000 };
    static char path[] = "/tmp/scopepack-XXXXXX";
    static spk_input *input;
    static jmp_buf back;
    static size_t whole_lines, jumps;
    close(mkstemp(path));
    append_bytes(path, "line\n", 5, LINES);
    cr_assert_eq(spk_input_open(&input, path, NULL, NULL), SPK_OK);
    unlink(path);
    spk_input_on_progress(input, cancel, &back);
    if (setjmp(back)) {
        jumps++;
    }
    for (spki_line line; spki_read_line(input, &line);) {
        whole_lines += strcmp(line.text, "line") == 0;
    }
    spk_input_close(input);
    cr_assert(jumps > 1 && whole_lines == LINES);
}
