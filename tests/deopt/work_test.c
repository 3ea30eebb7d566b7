/* Lists are shared, so a small blob can ask for much work. A cap must see all of it. */
#include "fixture.h"

TestSuite(work, .init = set_up, .fini = tear_down);

enum { ARGS = 6400, SELECTS = 400 };

/* Each select's last candidate is the next select. */
static void record_chain_of_long_selects(void) {
    FRAME(REF(0));
    for (uint32_t i = 0; i < SELECTS; i++) {
        SELECT(INT(ARGS - 3), INT(0));
        spk_add_dead(recorder, ARGS - 3);
        VALUES(i + 1 < SELECTS ? REF(i + 1) : INT(77));
    }
}

Test(work, a_select_counts_one_more_value_for_each_64_args) {
    record_chain_of_long_selects();
    host.max_values = 2 + SELECTS * (1 + ARGS / 64);
    expect_bits(run_for_locals(), 77);
    spk_deopt_destroy(deopt);
    deopt = NULL;
    host.max_values--;
    expect_failure(run(), SPK_ERROR_LIMIT, "more than 40401 values");
}

Test(work, typed_pieces_count_their_args) {
    FRAME(REF(0));
    TYPED(SPK_I64, INT(1), INT(2));
    host.max_values = 4;
    expect_failure(run(), SPK_ERROR_LIMIT, "more than 4 values");
}

Test(work, a_peek_gives_up_after_two_million_args) {
    record_chain_of_long_selects();
    finish_site();
    spk_peeked peeked;
    uint32_t most = (1U << 21) / ARGS;
    cr_assert_eq(spk_peek(&unit, 0, &machine, REF(SELECTS - most), &peeked, &error), SPK_OK);
    cr_assert_eq(peeked.bits, 77);
    expect_failure(spk_peek(&unit, 0, &machine, REF(SELECTS - most - 1), &peeked, &error),
                   SPK_ERROR_LIMIT, "too many args");
}
