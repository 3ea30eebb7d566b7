/* A callback leaves by longjmp: the profile works as before, and destroying it frees everything. */
#include "profile_support.h"

#include <setjmp.h>
#include <unistd.h>

static jmp_buf back;

static const char first[] = "caller:5000:1\n 1: 5000 callee:5000\ncallee:1:1\n";

static spk_status leave_write(void *context, const spk_bytes *parts, size_t count) {
    (void)context, (void)parts, (void)count;
    longjmp(back, 1);
}

static bool leave_describe(void *context, spk_call call, spk_call_site *site) {
    (void)context, (void)call, (void)site;
    longjmp(back, 1);
}

static void leave_report(void *context, const spk_contradiction *found) {
    (void)context, (void)found;
    longjmp(back, 1);
}

static void leave_visit(void *context, const char *name) {
    (void)context, (void)name;
    longjmp(back, 1);
}

static void leave_progress(void *context, uint64_t done, uint64_t total) {
    (void)context, (void)total;
    if (done > 200000) {
        longjmp(back, 1);
    }
}

enum { PRINT = SPK_PROFILE_FOLDED + 1, DESCRIBE, REPORT, VISIT, CALL_COUNT };

static void call(spk_profile *profile, int which) {
    spk_writer writer = {sizeof writer, NULL, leave_write};
    spk_profile_host host = {.struct_size = sizeof host, .describe = leave_describe};
    spk_check_options options = {.struct_size = sizeof options, .report = leave_report};
    spk_samples *caller = spk_profile_find(profile, "caller");
    switch (which) {
    case PRINT: spk_samples_print(caller, 1, true, &writer, NULL); break;
    case DESCRIBE: spk_profile_add_stack(profile, &(spk_trace_entry){0}, 1, 1, &host, NULL); break;
    case REPORT: spk_profile_check(profile, &options, NULL, NULL); break;
    case VISIT: spk_samples_visit_hot(caller, 0, leave_visit, NULL); break;
    default: spk_profile_write(profile, (spk_profile_format)which, &writer, NULL); break;
    }
}

static bool leaves(spk_profile *profile, int which) {
    if (setjmp(back)) {
        return true;
    }
    call(profile, which);
    return false;
}

/* So many that a writer is called while the call still holds its scratch. */
static void add_callees(spk_profile *profile) {
    for (uint32_t line = 2; line < 5000; line++) {
        spk_samples_add_total(callee_in(spk_profile_find(profile, "caller"), line, "inlined"), 1,
                              1);
    }
}

Test(longjmp, out_of_each_callback) {
    for (int which = 0; which < CALL_COUNT; which++) {
        test_heap heap = {0};
        spk_allocator allocator = test_allocator(&heap);
        spk_profile *profile;
        cr_assert_eq(try_read(&profile, first, strlen(first), &allocator, NULL), SPK_OK);
        add_callees(profile);
        test_output before = written(profile, SPK_PROFILE_TEXT);
        cr_assert(leaves(profile, which), "call %d", which);
        expect_written(profile, SPK_PROFILE_TEXT, before.data);
        spk_profile_destroy(profile);
        cr_assert_eq(heap.live_bytes, 0, "call %d", which);
        free(before.data);
    }
}

Test(longjmp, out_of_the_progress_of_a_read) {
    static test_heap heap;
    static spk_profile *profile;
    static spk_input *input;
    char path[] = "/tmp/scopepack-test-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    for (int i = 0; i < 40000; i++) {
        fprintf(file, "f%d:1:1\n 1: 1\n", i);
    }
    fclose(file);
    spk_allocator allocator = test_allocator(&heap);
    cr_assert_eq(spk_input_open(&input, path, &allocator, NULL), SPK_OK);
    unlink(path);
    spk_input_on_progress(input, leave_progress, NULL);
    if (!setjmp(back)) {
        spk_profile_read(&profile, input, &allocator, NULL);
        cr_assert_fail("the callback did not leave");
    }
    cr_assert_not_null(spk_profile_find(profile, "f0"));
    spk_profile_destroy(profile);
    spk_input_close(input);
    cr_assert_eq(heap.live_bytes, 0);
}
