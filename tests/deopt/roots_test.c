#include "fixture.h"

#include <stdlib.h>
#include <string.h>

TestSuite(roots, .init = set_up, .fini = tear_down);

/* A visit moves an object by its own address, so a second visit or a wrong base shows. */
static size_t visits;
static uint8_t last_type;

static void double_it(void *context, void *address, uint8_t type) {
    (void)context;
    visits++;
    last_type = type;
    if (type == SPK_CREF) {
        *(uint32_t *)address *= 2;
    } else {
        *(uint64_t *)address *= 2;
    }
}

static uint64_t expand(void *context, uint8_t type, uint64_t bits) {
    (void)context, (void)type;
    return 0x100000000 + bits * 8;
}

static spk_root_visitor visitor = {sizeof visitor, NULL, double_it, expand};

static spk_status visit(void) {
    finish_site();
    return spk_visit_roots(&unit, 0, &machine, &visitor, &error);
}

static spk_value slot(int32_t index) {
    return spk_stack(SPK_REF, index * 8);
}

static void expect_refusal(spk_status status, const char *words) {
    uint64_t before[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++) {
        before[i] = stack[i] = 1000 * i;
    }
    expect_failure(visit(), status, words);
    cr_assert_eq(visits, 0);
    cr_assert_arr_eq(before, stack, sizeof stack);
    begin_site_again();
}

Test(roots, an_address_is_visited_once_under_all_its_names) {
    stack[1] = 100;
    saved[0] = (uintptr_t)stack;
    saved[2] = 200;
    registers[1] = (spk_register){.address = (uintptr_t)&stack[1], .size = 8};
    spk_add_root(recorder, slot(1));
    spk_add_root(recorder, spk_stack(BOX, 8));
    spk_add_root(recorder, spk_mem(SPK_REF, 8, 0));
    spk_add_root(recorder, spk_reg(SPK_REF, 1));
    spk_add_root(recorder, spk_reg(SPK_REF, 2));
    cr_assert_eq(visit(), SPK_OK);
    cr_assert(visits == 2 && stack[1] == 200 && saved[2] == 400);
}

Test(roots, no_map_differs_from_an_empty_one) {
    expect_refusal(SPK_ERROR_UNAVAILABLE, "no GC map");
    spk_add_map(recorder);
    cr_assert_eq(visit(), SPK_OK);
    cr_assert_eq(visits, 0);
}

Test(roots, derived_pointers_follow_their_bases) {
    const uint64_t before[] = {1000, 1016, 992, 1024, 1000, 1008, 0, 24, 77};
    const uint64_t after[] = {2000, 2016, 1992, 2024, 2000, 2008, 0, 24, 77};
    memcpy(stack, before, sizeof before);
    saved[0] = 1032;
    spk_add_root(recorder, slot(0));
    spk_add_derived_root(recorder, slot(0), slot(0));
    spk_add_derived_root(recorder, slot(1), slot(0));
    spk_add_derived_root(recorder, slot(2), slot(0));
    spk_add_derived_root(recorder, spk_reg(SPK_ADDR, 0), slot(0));
    spk_add_derived_root(recorder, slot(3), slot(0)); /* also listed as plain */
    spk_add_root(recorder, slot(3));
    spk_add_derived_root(recorder, slot(5), slot(0)); /* on two copies of its base */
    spk_add_derived_root(recorder, slot(5), slot(4));
    spk_add_derived_root(recorder, slot(7), slot(6)); /* on null */
    spk_add_saved_register(recorder, slot(8), spk_reg(SPK_REF, 3));
    cr_assert_eq(visit(), SPK_OK);
    cr_assert_arr_eq(stack, after, sizeof after);
    cr_assert_eq(saved[0], 2032);
    cr_assert_eq(visits, 3);
}

Test(roots, a_base_is_visited_with_the_type_that_it_is_listed_with) {
    spk_add_derived_root(recorder, spk_stack(SPK_WORD, 8), spk_stack(SPK_WORD, 0));
    spk_add_root(recorder, slot(0));
    cr_assert_eq(visit(), SPK_OK);
    cr_assert(visits == 1 && last_type == SPK_REF);
}

Test(roots, a_compressed_base_carries_full_and_compressed_pointers) {
    saved[0] = 0xaaaaaaaa00000100;
    saved[1] = 0xbbbbbbbb000000ff;
    stack[0] = expand(NULL, SPK_CREF, 0x100) + 20;
    spk_add_root(recorder, spk_reg(SPK_CREF, 0));
    spk_add_derived_root(recorder, spk_reg(SPK_CREF, 1), spk_reg(SPK_CREF, 0));
    spk_add_derived_root(recorder, slot(0), spk_reg(SPK_CREF, 0));
    cr_assert_eq(visit(), SPK_OK);
    cr_assert(saved[0] == 0xaaaaaaaa00000200 && saved[1] == 0xbbbbbbbb000001ff);
    cr_assert_eq(stack[0], expand(NULL, SPK_CREF, 0x200) + 20);
}

/* The upper half is derived from the lower, far away. */
static void check_many_roots(int32_t count) {
    uint64_t *frame = malloc((size_t)count * sizeof *frame);
    machine.frame_base = machine.memory_start = (uintptr_t)frame;
    machine.memory_size = (uint64_t)count * sizeof *frame;
    int32_t half = count / 2;
    for (int32_t i = 0; i < half; i++) {
        frame[i] = 1000 + (uint64_t)i * 16;
        frame[count - 1 - i] = frame[i] + 8;
        spk_add_root(recorder, slot(i));
        spk_add_derived_root(recorder, slot(count - 1 - i), slot(i));
    }
    visits = 0;
    cr_assert_eq(visit(), SPK_OK);
    int32_t right = 0;
    for (int32_t i = 0; i < half; i++) {
        right += frame[i] == 2000 + (uint64_t)i * 32 && frame[count - 1 - i] == frame[i] + 8;
    }
    cr_assert(right == half && visits == (size_t)half);
    free(frame);
    begin_site_again();
}

Test(roots, there_may_be_any_number) {
    const int32_t counts[] = {30, 32, 34, 64, 2048, 2050, 10000};
    for (size_t i = 0; i < sizeof counts / sizeof counts[0]; i++) {
        check_many_roots(counts[i]);
    }
}

Test(roots, a_map_that_cannot_be_followed_changes_nothing) {
    const struct {
        spk_value place, base;
        spk_status status;
        const char *words;
    } cases[] = {
        {slot(STACK_WORDS), slot(0), SPK_ERROR_UNAVAILABLE, "outside"},
        {slot(2), spk_reg(SPK_REF, UNSAVED_REGISTER), SPK_ERROR_UNAVAILABLE, "not saved"},
        {slot(2), slot(1), SPK_ERROR_BAD_INPUT, "itself derived"},
        {spk_stack(BOX + 1, 16), slot(0), SPK_ERROR_UNSUPPORTED, "no width"},
        {spk_stack(SPK_V128, 16), slot(0), SPK_ERROR_UNSUPPORTED, "wider than 8"},
        {slot(2), spk_stack(SPK_V128, 24), SPK_ERROR_UNSUPPORTED, "wider than 8"},
        {spk_stack(SPK_CREF, 16), slot(0), SPK_ERROR_UNSUPPORTED, "encoded unlike its base"},
        {slot(2), spk_stack(SPK_CREF, 24), SPK_ERROR_UNSUPPORTED, "`decode`"},
    };
    visitor.decode = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        spk_add_root(recorder, slot(0));
        spk_add_derived_root(recorder, slot(1), slot(0));
        spk_add_derived_root(recorder, cases[i].place, cases[i].base);
        expect_refusal(cases[i].status, cases[i].words);
    }
}

static bool read_nothing(void *context, uint64_t address, void *out, size_t size) {
    (void)context, (void)address, (void)out, (void)size;
    return false;
}

Test(roots, a_visit_needs_a_visitor_and_the_frame_itself) {
    spk_add_root(recorder, slot(0));
    visitor.visit = NULL;
    expect_failure(visit(), SPK_ERROR_MISUSE, "no `visit`");
    cr_assert_eq(spk_visit_roots(&unit, 0, &machine, NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_visit_roots(&unit, 0, NULL, &visitor, NULL), SPK_ERROR_MISUSE);
    machine.read = read_nothing;
    expect_failure(visit(), SPK_ERROR_MISUSE, "read callback");
}

/* ---- The stack walk ---- */

static spk_register caller[REGISTERS];

static spk_status find_caller_registers(size_t count) {
    finish_site();
    memcpy(caller, registers, sizeof caller);
    return spk_find_caller_registers(&unit, 0, &machine, caller, count, &error);
}

Test(roots, a_walk_carries_registers_to_the_callers_frame) {
    saved[0] = 10;
    saved[1] = 11;
    saved[2] = 12;
    saved[3] = 13;
    stack[50] = 50;
    for (int32_t i = 0; i < 40; i++) {
        spk_add_root(recorder, slot(i));
    }
    spk_add_derived_root(recorder, slot(41), spk_reg(SPK_REF, 3));
    spk_add_saved_register(recorder, spk_reg(SPK_WORD, 1), spk_reg(SPK_WORD, 0)); /* a swap */
    spk_add_saved_register(recorder, spk_reg(SPK_WORD, 0), spk_reg(SPK_WORD, 1));
    spk_add_saved_register(recorder, slot(50), spk_reg(SPK_WORD, 2));
    cr_assert_eq(find_caller_registers(REGISTERS), SPK_OK);

    begin_site_again();
    machine.registers = caller;
    FRAME(spk_reg(SPK_I32, 0), spk_reg(SPK_I32, 1), spk_reg(SPK_I32, 2), spk_reg(SPK_I32, 3));
    spk_add_root(recorder, spk_reg(SPK_REF, 2));
    cr_assert_eq(visit(), SPK_OK);
    const spk_datum *locals = run_for_locals();
    expect_bits(&locals[0], 11);
    expect_bits(&locals[1], 10);
    expect_bits(&locals[2], 100);
    expect_bits(&locals[3], 13);
    cr_assert(stack[50] == 100 && saved[2] == 12);
}

Test(roots, a_walk_refuses_what_it_cannot_carry) {
    expect_failure(find_caller_registers(REGISTERS), SPK_ERROR_UNAVAILABLE, "no GC map");
    begin_site_again();
    spk_add_saved_register(recorder, slot(STACK_WORDS), spk_reg(SPK_WORD, 2));
    spk_add_saved_register(recorder, slot(STACK_WORDS + 1), spk_reg(SPK_WORD, 3));
    expect_failure(find_caller_registers(2), SPK_ERROR_LIMIT, "room for only 2");
    expect_failure(find_caller_registers(REGISTERS), SPK_ERROR_UNAVAILABLE, "outside");
}

Test(roots, a_visitor_with_no_size_is_refused) {
    spk_add_map(recorder);
    finish_site();
    spk_root_visitor unsized = {.visit = double_it};
    expect_failure(spk_visit_roots(&unit, 0, &machine, &unsized, &error), SPK_ERROR_MISUSE,
                   "struct_size");
}
