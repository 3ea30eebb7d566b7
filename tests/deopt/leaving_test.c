/* Callbacks that leave by longjmp. */
#include "fixture.h"

#include <setjmp.h>

TestSuite(leaving, .init = set_up, .fini = tear_down);

static jmp_buf caught;
static size_t calls_left;

static void leave_in_turn(void) {
    if (--calls_left == 0) {
        longjmp(caught, 1);
    }
}

static void on_call(spk_callback callback) {
    (void)callback;
    leave_in_turn();
}

static void prepare(void) {
    record_everything();
    run_for_locals();
    spk_deopt_clear(deopt);
    vm.on_call = on_call;
}

/* True if a callback left. */
static bool run_and_clear(size_t leaving_call) {
    calls_left = leaving_call;
    if (setjmp(caught) == 0) {
        cr_assert_eq(spk_deopt_run(deopt, &unit, 0, &machine, &error), SPK_OK, "%s", error.message);
        spk_deopt_clear(deopt);
        return false;
    }
    spk_deopt_clear(deopt);
    return true;
}

Test(leaving, each_callback_leaves_in_turn_and_a_clear_releases_every_handle) {
    prepare();
    size_t callbacks = vm.calls;
    size_t call = 1;
    vm.on_release = leave_in_turn;
    for (; run_and_clear(call); call++) {
        cr_assert_eq(vm.live_handles, 0, "after call %zu", call);
    }
    cr_assert_gt(call, callbacks + 60, "the releases did not leave");
}

static __attribute__((noinline)) void clear_from_deep_in_the_stack(void) {
    volatile char *padding = __builtin_alloca(calls_left % 2 + 16384);
    padding[0] = 0;
    spk_deopt_clear(deopt);
    padding[1] = 0;
}

static void abandon_a_run(void) {
    calls_left = 30;
    if (setjmp(caught) == 0) {
        run();
        cr_assert_fail("no callback left");
    }
    cr_assert_gt(vm.live_handles, 0);
}

Test(leaving, after_a_clear_from_deeper_in_the_stack_the_next_run_releases_them) {
    prepare();
    abandon_a_run();
    clear_from_deep_in_the_stack();
    cr_assert_not(run_and_clear(SIZE_MAX));
    cr_assert_eq(vm.live_handles, 0);
}

Test(leaving, without_a_clear_a_run_is_refused_and_destroy_releases_them) {
    prepare();
    abandon_a_run();
    expect_failure(run(), SPK_ERROR_MISUSE, "uncleared");
    spk_deopt_destroy(deopt);
    deopt = NULL;
    cr_assert(vm.live_handles == 0 && heap.live_bytes == 0);
}

static bool read_or_leave(void *context, uint64_t address, void *out, size_t size) {
    (void)context;
    leave_in_turn();
    memcpy(out, (char *)stack + (address - (uintptr_t)stack), size);
    return true;
}

static spk_allocator plain_allocator;

static void *allocate_or_leave(void *context, size_t size) {
    leave_in_turn();
    return plain_allocator.allocate(context, size);
}

Test(leaving, the_allocator_and_the_machines_read_may_leave_too) {
    spk_allocator allocator = plain_allocator = test_allocator(&heap);
    allocator.allocate = allocate_or_leave;
    allocator.resize = NULL;
    machine.read = read_or_leave;
    record_everything();
    finish_site();
    size_t call = 0;
    for (bool has_left = true; has_left;) {
        calls_left = SIZE_MAX;
        deopt = spk_deopt_create(&host, &allocator);
        has_left = run_and_clear(++call);
        cr_assert_not(run_and_clear(SIZE_MAX));
        spk_deopt_destroy(deopt);
        deopt = NULL;
        cr_assert(vm.live_handles == 0 && heap.live_bytes == 0);
    }
    cr_assert_gt(call, 50);
}
