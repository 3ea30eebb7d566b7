/* What spk_verify would refuse may still be read. A read's work then stays within the limits. */
#include "format/format.h"
#include "format/sketch.h"

/* The test frees the bytes. */
static blob open_refused(sketch *s, spk_unit *unit) {
    blob crafted = sketch_finish(s);
    cr_assert_eq(spk_verify(crafted.bytes, crafted.size, NULL, NULL), SPK_ERROR_BAD_INPUT);
    cr_assert_eq(spk_open(unit, crafted.bytes, crafted.size), SPK_OK);
    return crafted;
}

Test(unverified, a_run_that_ends_before_it_begins_has_no_more_than_the_limit_of_roots) {
    sketch *s = sketch_of_sites(2);
    add_entry(s, TAG_REG_REF, 0);
    add_block(s, 2, 0, 3);
    add_fields(&s->maps, "1:5 0:5");
    spk_unit unit;
    blob crafted = open_refused(s, &unit);
    spk_root *roots = calloc(SPK_MAX_ROOTS + 1, sizeof *roots);
    uint64_t cursor = 0;
    cr_assert_leq(spk_read_roots(&unit, 1, &cursor, roots, SPK_MAX_ROOTS + 1), SPK_MAX_ROOTS);
    free(roots);
    free(crafted.bytes);
}

Test(unverified, a_list_of_too_many_locals_is_cut_at_the_limit) {
    sketch *s = sketch_of_sites(1);
    add_call(s, (sketch_call){.local_count = 4 * SPK_MAX_VALUES});
    s->sites[0].offsets[FRAME_COLUMN] = add_group(s, "0:8");
    spk_unit unit;
    spk_frame frame;
    blob crafted = open_refused(s, &unit);
    cr_assert_eq(spk_read_frames(&unit, 0, &frame, 1), 1);
    cr_assert_leq(frame.values.count, SPK_MAX_VALUES);
    free(crafted.bytes);
}

Test(unverified, a_base_with_a_gap_past_its_end_does_not_hold_a_longer_patch, .timeout = 20) {
    sketch *s = sketch_of_sites(1);
    add_call(s, (sketch_call){0});
    uint32_t base = add_list(s, (long_head){.has_gaps = true, .own_count = 1}, "1:n 2:n 0:1");
    s->sites[0].offsets[FRAME_COLUMN] =
        add_list(s, (long_head){.base = base, .own_count = 8}, "0:8");
    spk_unit unit;
    spk_frame frame;
    blob crafted = open_refused(s, &unit);
    spk_read_frames(&unit, 0, &frame, 1);
    cr_assert_eq(spk_read_live_values(&unit, &frame.values, NULL, 0), 0);
    free(crafted.bytes);
}

Test(unverified, a_unit_saves_no_more_registers_than_the_limit) {
    sketch *s = sketch_of_version_2(1);
    add_fields(&s->more_parts, "1:n");
    add_fields(&s->unit_details, "0:2 0:2 127:7 0:4 0:4");
    spk_unit unit;
    blob crafted = open_refused(s, &unit);
    cr_assert_eq(spk_read_unit_saved_registers(&unit, NULL, 0), SPK_MAX_UNIT_SAVES);
    free(crafted.bytes);
}

/* spk_verify leaves this fault too, so `scopepack verify` must not skip the unit. */
Test(unverified, a_typed_piece_that_is_a_literal_is_looked_for_though_no_value_is_a_node) {
    sketch *s = sketch_of_version_2(1);
    add_fields(&s->more_parts, "2:n");
    add_entry(s, TAG_LITERAL_REF, 0);
    uint32_t args = add_group(s, "1:3 0:3 1:1 0:1");
    s->sites[0].offsets[ANNEX_COLUMN] =
        add_group(s, "0:n 1:n 2:n 0:n 0:5 %d:2 %u:1", SPK_OP_TYPED_PIECES, args);
    blob crafted = sketch_finish(s);
    spk_unit unit;
    cr_assert_eq(spk_verify(crafted.bytes, crafted.size, NULL, NULL), SPK_OK);
    spk_open(&unit, crafted.bytes, crafted.size);
    cr_assert(spki_may_have_node_faults(&unit));
    free(crafted.bytes);
}
