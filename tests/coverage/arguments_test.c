/* Null pointers, and callbacks that never return. */
#include "coverage/helpers.h"

#include <setjmp.h>
#include <unistd.h>

static jmp_buf back;
static test_heap heap;
static spk_coverage *coverage;

static void start(void) {
    spk_allocator allocator = test_allocator(&heap);
    coverage = spk_coverage_create(NULL, &allocator);
    spk_coverage_function *f = spk_coverage_add_function(coverage, "f", 7, "/f.src");
    spk_coverage_add_code(f, SPK_OWN_VIEW, on_line(1), spk_coverage_new_counter(f));
}

static void destroy_and_expect_no_leak(void) {
    spk_coverage_destroy(coverage);
    cr_assert_eq(heap.live_bytes, 0);
}

TestSuite(arguments, .init = start);

Test(arguments, a_null_pointer_is_misuse) {
    spk_coverage *read;
    cr_assert_eq(spk_coverage_read(NULL, "", 0, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert(spk_coverage_read(&read, NULL, 64, NULL, NULL) == SPK_ERROR_MISUSE && !read);
    cr_assert_eq(spk_coverage_read_counts(coverage, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_coverage_evaluate(spk_coverage_function_at(coverage, 0), NULL, NULL),
                 SPK_ERROR_MISUSE);
    cr_assert_eq(spk_coverage_write(coverage, NULL, NULL, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_coverage_left_out(NULL, NULL), 0);
    destroy_and_expect_no_leak();
}

static spk_status leave_writing(void *context, const spk_bytes *parts, size_t count) {
    (void)context, (void)parts, (void)count;
    longjmp(back, 1);
}

static void write_and_leave(void) {
    const spk_writer writer = {sizeof writer, NULL, leave_writing};
    if (!setjmp(back)) {
        spk_coverage_write(coverage, &writer, &writer, NULL, NULL);
        cr_assert(false, "the writer was not called");
    }
}

Test(arguments, a_writer_may_leave_by_longjmp) {
    size_t clamped;
    write_and_leave();
    spk_coverage *copy = round_trip(coverage, &clamped);
    cr_assert_eq(evaluate(copy, "f").hash, 7);
    spk_coverage_destroy(copy);
    write_and_leave();
    destroy_and_expect_no_leak();
}

static void leave_near_the_end(void *context, uint64_t done, uint64_t total) {
    (void)context;
    if (done == total) {
        longjmp(back, 1);
    }
}

Test(arguments, reading_counts_may_be_cancelled_by_longjmp) {
    enum { RECORDS = 100000 };
    static spk_input *input;
    char path[] = "/tmp/scopepack-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    for (int i = 0; i < RECORDS; i++) {
        cr_assert(fputs("f\n7\n1\n1\n", file) >= 0);
    }
    cr_assert_eq(fclose(file), 0);
    cr_assert_eq(spk_input_open(&input, path, NULL, NULL), SPK_OK);
    unlink(path);
    spk_input_on_progress(input, leave_near_the_end, NULL);
    if (!setjmp(back)) {
        spk_coverage_read_counts(coverage, input, NULL);
    }
    spk_input_close(input);
    uint64_t so_far = evaluate(coverage, "f").regions[0].count;
    cr_assert(so_far > 0 && so_far < RECORDS);
    cr_assert_eq(read_counts(coverage, "f\n7\n1\n5\n", 8, NULL), SPK_OK);
    cr_assert_eq(evaluate(coverage, "f").regions[0].count, so_far + 5);
    destroy_and_expect_no_leak();
}
