/* Keyed objects and typed pieces. */
#include "fixture.h"

TestSuite(keyed_and_typed, .init = set_up, .fini = tear_down);

static void expect_field(field actual, uint8_t form, uint64_t bits) {
    cr_assert(actual.form == form && actual.bits == bits);
}

static spk_status peek(spk_value value, spk_peeked *out) {
    finish_site();
    return spk_peek(&unit, 0, &machine, value, out, &error);
}

Test(keyed_and_typed, the_host_sees_each_key_with_its_value_and_the_tag) {
    saved[1] = add_object(40);
    FRAME(REF(0));
    KEYED(7, INT(1), spk_reg(SPK_REF, 1), REF(1), spk_dead(), spk_literal(SPK_I32, 3), REF(0));
    OBJECT(8, REF(0));
    const object *table = object_of(run_for_locals());
    cr_assert(table->tag == 7 && table->field_count == 3 && table->fields_set == 3);
    expect_field(table->keys[0], SPK_DATUM_BITS, 1);
    expect_field(table->fields[0], SPK_DATUM_HANDLE, 0);
    expect_field(table->keys[1], SPK_DATUM_HANDLE, 2);
    expect_field(table->fields[1], SPK_DATUM_DEAD, 0);
    expect_field(table->keys[2], SPK_DATUM_BITS, 1003);
    expect_field(table->fields[2], SPK_DATUM_HANDLE, 1);
    expect_field(vm.objects[2].fields[0], SPK_DATUM_HANDLE, 1); /* a cycle through a key */
}

Test(keyed_and_typed, the_pair_that_failed_is_named) {
    FRAME(REF(0));
    KEYED(7, INT(1), INT(2), INT(3), INT(4));
    vm.fail_at = 3;
    expect_failure(run(), SPK_ERROR_HOST, "`set_keyed` failed, at node 0");
    cr_assert_eq(result->failed_index, 1);
}

Test(keyed_and_typed, a_pointer_in_pieces_is_decoded_before_anything_can_collect) {
    add_object(5);
    saved[0] = add_object(6); /* its low half: the test's heap is below 4 GiB */
    FRAME(REF(0), REF(1));
    OBJECT(1, REF(1));
    TYPED(BOX, spk_reg(SPK_CREF, 0), spk_reg(SPK_U32, 1)); /* a `cref` piece is not decoded */
    const spk_datum *locals = run_for_locals();
    cr_assert(locals[1].type == BOX && object_of(&locals[1])->tag == 6);
    expect_field(object_of(&locals[0])->fields[0], SPK_DATUM_HANDLE, 1);
    cr_assert_eq(vm.calls, 3); /* decode, allocate and set_field */

    spk_peeked peeked;
    cr_assert_eq(peek(REF(1), &peeked), SPK_OK);
    cr_assert(peeked.width == 8 && peeked.bits == saved[0]);
}

Test(keyed_and_typed, the_joined_value_is_extended_by_its_type_and_may_be_wide) {
    stack[0] = 0x1111;
    stack[1] = 0x2222;
    FRAME(REF(0), REF(1));
    TYPED(SPK_I32, spk_const(SPK_I16, 5), spk_const(SPK_I16, 0x8000));
    TYPED(SPK_V128, spk_stack(SPK_U64, 0), spk_stack(SPK_U64, 8));
    const spk_datum *locals = run_for_locals();
    expect_bits(&locals[0], 0xffffffff80000005);
    cr_assert_eq(locals[0].type, SPK_I32);
    cr_assert(locals[1].form == SPK_DATUM_BYTES && locals[1].type == SPK_V128);

    spk_peeked peeked;
    cr_assert(peek(REF(0), &peeked) == SPK_OK && peeked.bits == locals[0].bits);
    cr_assert(peek(REF(1), &peeked) == SPK_OK && peeked.width == 16);
    cr_assert_arr_eq(peeked.bytes, locals[1].bytes, 16);
    uint64_t halves[2];
    memcpy(halves, peeked.bytes, sizeof halves);
    cr_assert_eq(halves[0] ^ halves[1], 0x3333);
}

static void expect_both_to_fail(spk_status status, const char *words) {
    expect_failure(run(), status, words);
    expect_failure(peek(REF(0), NULL), status, words);
    begin_site_again();
    FRAME(REF(0));
}

Test(keyed_and_typed, pieces_that_make_no_value_of_the_type_are_refused) {
    FRAME(REF(0));
    TYPED(SPK_I64, INT(1));
    expect_both_to_fail(SPK_ERROR_BAD_INPUT, "4 bytes in all are no value of type 6");
    TYPED(BOX + 1, INT(1));
    expect_both_to_fail(SPK_ERROR_UNSUPPORTED, "type 33 has no width");
    TYPED(SPK_I64, INT(1), spk_dead());
    expect_both_to_fail(SPK_ERROR_BAD_INPUT, "a typed piece is dead");
    TYPED(SPK_I64, INT(1), spk_reg(SPK_I32, UNSAVED_REGISTER));
    expect_both_to_fail(SPK_ERROR_UNAVAILABLE, "register 7");
}

/* The recorder refuses such a node, so a bit of a blob's op is changed until one appears. */
Test(keyed_and_typed, a_typed_piece_that_needs_the_host_is_bad_input) {
    const spk_value pieces[] = {spk_literal(SPK_I32, 0), spk_marker(0), REF(1)};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        FRAME(REF(0));
        PIECES(pieces[i]);
        TYPED(SPK_I32, INT(1));
        finish_site();
        spk_node node = {0};
        for (size_t bit = 0; node.op != SPK_OP_TYPED_PIECES; bit++) {
            cr_assert_lt(bit, blob_size * 8);
            blob[bit / 8] ^= (uint8_t)(1 << bit % 8);
            if (spk_verify(blob, blob_size, NULL, NULL) != SPK_OK ||
                spk_open(&unit, blob, blob_size) != SPK_OK || !spk_read_node(&unit, 0, 0, &node) ||
                node.op != SPK_OP_TYPED_PIECES ||
                spk_read_value(&unit, &node.args, 0).kind != pieces[i].kind) {
                blob[bit / 8] ^= (uint8_t)(1 << bit % 8);
                node.op = 0;
            }
        }
        expect_failure(run(), SPK_ERROR_BAD_INPUT, "a node, a literal or a marker");
        expect_failure(peek(REF(0), NULL), SPK_ERROR_BAD_INPUT, "a node, a literal or a marker");
        begin_site_again();
    }
}
