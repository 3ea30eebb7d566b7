#include "fixture.h"

#include <string.h>

TestSuite(peek, .init = set_up, .fini = tear_down);

static spk_peeked peeked;

static spk_status peek(spk_value value) {
    finish_site();
    return spk_peek(&unit, 0, &machine, value, &peeked, &error);
}

static void expect_peeked(spk_value value, uint64_t bits, uint32_t width) {
    cr_assert_eq(peek(value), SPK_OK, "%s", error.message);
    cr_assert(peeked.bits == bits && peeked.width == width);
}

Test(peek, places_and_constants_are_read_raw) {
    saved[0] = 0xfffe;
    stack[1] = 0x1230;
    expect_peeked(spk_reg(SPK_I16, 0), (uint64_t)-2, 2);
    expect_peeked(spk_stack(BOX, 8), 0x1230, 8);
    expect_peeked(spk_const(SPK_CREF, 0), 0, 4);
    expect_peeked(spk_stack(SPK_V256, 0), 0, 32);
    cr_assert_arr_eq(peeked.bytes, stack, 32);
}

Test(peek, what_is_not_built_or_not_saved_is_unavailable) {
    OBJECT(1, INT(0));
    SUM(2, INT(0));
    SELECT(REF(1), INT(0));
    PIECES(INT(0), REF(4));
    PIECES(INT(0));
    spk_begin_node(recorder, SPK_OP_PIECES, 0);
    for (uint32_t i = 0; i < 4; i++) {
        expect_failure(peek(REF(i)), SPK_ERROR_UNAVAILABLE, "not built");
        cr_assert(peeked.source.kind == SPK_NODE && peeked.source.index == i);
    }
    cr_assert_eq(peek(REF(5)), SPK_ERROR_UNAVAILABLE);
    expect_failure(peek(spk_dead()), SPK_ERROR_UNAVAILABLE, "dead");
    expect_failure(peek(spk_marker(1)), SPK_ERROR_UNAVAILABLE, "marker");
    expect_failure(peek(spk_reg(SPK_REF, UNSAVED_REGISTER)), SPK_ERROR_UNAVAILABLE, "not saved");
    expect_failure(peek(spk_stack(SPK_REF, -8)), SPK_ERROR_UNAVAILABLE, "outside");
    cr_assert(peeked.bits == 0 && peeked.width == 0);
}

Test(peek, selects_are_followed_and_pieces_joined) {
    SELECT(spk_reg(SPK_I32, 0), spk_literal(SPK_REF, 4), REF(1));
    PIECES(spk_const(SPK_I16, 0x1234), REF(2));
    SELECT(spk_reg(SPK_I32, 1), spk_dead(), spk_const(SPK_I8, 0x56));
    expect_peeked(REF(0), 0x561234, 3);
    saved[1] = 1;
    expect_failure(peek(REF(0)), SPK_ERROR_BAD_INPUT, "past the last candidate");
    saved[0] = UINT32_MAX;
    expect_failure(peek(REF(0)), SPK_ERROR_UNAVAILABLE, "literal");
    cr_assert(peeked.source.kind == SPK_LITERAL && peeked.source.index == 4);
}

Test(peek, a_missing_node_or_site_is_refused) {
    expect_failure(peek(REF(0)), SPK_ERROR_BAD_INPUT, "no node 0");
    cr_assert_eq(spk_peek(&unit, 1, &machine, INT(0), &peeked, NULL), SPK_ERROR_UNAVAILABLE);
}

Test(peek, null_pointers_are_accepted_or_refused) {
    finish_site();
    cr_assert_eq(spk_peek(&unit, 0, &machine, INT(1), NULL, NULL), SPK_OK);
    cr_assert_eq(spk_peek(&unit, 0, &machine, spk_dead(), NULL, NULL), SPK_ERROR_UNAVAILABLE);
    cr_assert_eq(spk_peek(NULL, 0, &machine, INT(1), NULL, NULL), SPK_ERROR_MISUSE);
    cr_assert_eq(spk_peek(&unit, 0, NULL, INT(1), NULL, NULL), SPK_ERROR_MISUSE);
}
