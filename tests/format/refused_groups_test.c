/* Each refusal of a list, of monitors and of an annex. */
#include "format/verdicts.h"

#include <inttypes.h>

static const char too_large[] = "a group has a number that is too large";
static const char outside[] = "a group's offset is outside the stream";
static const char two_ways[] = "a group is read in two ways";
static const char overrun[] = "a group runs past the stream's end, or over another";
static const char no_such_value[] = "a group names a value that does not exist";

/* Two sites with one frame. Entries 0 and 2 are values, and entry 1 is a derived root. */
static sketch *of_frame(uint32_t local_count) {
    sketch *s = sketch_of_sites(2);
    s->count_width = 20;
    add_call(s, (sketch_call){.local_count = local_count});
    add_entry(s, TAG_STACK_REF, 0);
    add_wide_entry(s, "1:n %d:3 0:5 0:s3 %d:3 0:5 1:s3", WIDE_REG, WIDE_REG);
    add_entry(s, TAG_REG_REF, 1);
    return s;
}

static sketch *with_list(sketch *s, uint32_t offset) {
    s->sites[1].offsets[FRAME_COLUMN] = offset;
    return s;
}

static sketch *with_annex(sketch *s, uint32_t offset) {
    s->sites[1].offsets[ANNEX_COLUMN] = offset;
    return s;
}

static sketch *with_monitors(sketch *s, uint64_t offset) {
    return with_list(s, add_list(s, (long_head){.monitors = offset}, " "));
}

/* ---- Offsets ---- */

typedef enum namer {
    BY_SITE,
    BY_CALL,
    BY_MONITORS,
    BY_BASE,
    BY_ANNEX_COLUMN,
    BY_EXTRA,
    BY_ARGS,
    NAMER_COUNT
} namer;

enum { STREAM_SIZE = 12 };

/* The stream ends with zeros, and a byte of them is an empty group of any kind. */
static sketch *of_offset(namer by, uint32_t offset) {
    sketch *s = of_frame(0);
    switch (by) {
    case BY_SITE: with_list(s, offset); break;
    case BY_CALL: add_call(s, (sketch_call){.caller = 1, .callers_group = offset}); break;
    case BY_MONITORS: with_monitors(s, offset); break;
    case BY_BASE: with_list(s, add_list(s, (long_head){.base = offset}, " ")); break;
    case BY_ANNEX_COLUMN: with_annex(s, offset); break;
    case BY_EXTRA: with_annex(s, add_group(s, "%u:n 0:n", offset)); break;
    default: with_annex(s, add_group(s, "0:n 1:n 2:n 0:n 3:5 %d:2 %u:4", SPK_OP_PIECES, offset));
    }
    add_group(s, "0:8*%d", STREAM_SIZE - (int)(s->groups.count / 8));
    return s;
}

Test(refused_groups, an_offset_past_the_stream_wherever_it_is_named) {
    for (namer by = BY_SITE; by < NAMER_COUNT; by++) {
        EXPECT_ACCEPTED(of_offset(by, STREAM_SIZE));
        EXPECT_REFUSED(of_offset(by, STREAM_SIZE + 1), outside);
    }
}

static sketch *of_group_shared_with_a_frame_of(uint32_t local_count) {
    sketch *s = of_frame(1);
    s->sites[0].offsets[FRAME_COLUMN] = add_group(s, "0:8");
    s->sites[1].call = add_call(s, (sketch_call){.local_count = local_count});
    return with_list(s, 1);
}

Test(refused_groups, a_list_with_two_local_counts) {
    EXPECT_EDGE(of_group_shared_with_a_frame_of, 1, 2, two_ways);
}

static sketch *of_two_namers(namer first, namer second) {
    sketch *s = of_offset(second, STREAM_SIZE);
    s->sites[0].offsets[first == BY_SITE ? FRAME_COLUMN : ANNEX_COLUMN] = STREAM_SIZE;
    return s;
}

Test(refused_groups, a_group_that_is_two_of_a_list_monitors_and_an_annex) {
    EXPECT_ACCEPTED(of_two_namers(BY_SITE, BY_EXTRA));
    EXPECT_ACCEPTED(of_two_namers(BY_ANNEX_COLUMN, BY_ANNEX_COLUMN));
    EXPECT_REFUSED(of_two_namers(BY_SITE, BY_MONITORS), two_ways);
    EXPECT_REFUSED(of_two_namers(BY_SITE, BY_ANNEX_COLUMN), two_ways);
    EXPECT_REFUSED(of_two_namers(BY_ANNEX_COLUMN, BY_MONITORS), two_ways);
}

static sketch *of_group_at_a_site_with(uint32_t call) {
    sketch *s = of_frame(0);
    s->sites[1].call = call;
    return with_list(s, add_group(s, "0:8"));
}

static sketch *of_callers_group_in_a_call_from(uint32_t caller) {
    sketch *s = of_frame(0);
    add_call(s, (sketch_call){.caller = caller, .callers_group = add_group(s, "0:8")});
    return s;
}

static sketch *of_callers_group_in_the_first_call(uint32_t offset) {
    sketch *s = of_frame(0);
    add_group(s, "0:8");
    s->calls[0].callers_group = offset;
    return s;
}

Test(refused_groups, a_group_of_no_frame) {
    EXPECT_EDGE(of_callers_group_in_the_first_call, 0, 1, "a group belongs to no frame");
    EXPECT_EDGE(of_group_at_a_site_with, 0, 1, "a group belongs to no frame");
    EXPECT_EDGE(of_callers_group_in_a_call_from, 1, 0, "a group belongs to no frame");
}

/* ---- Lengths ---- */

/* The byte before it is spare, so that only the stream's end can be the cause. */
static sketch *of_last_byte_as_a_list_of(uint32_t local_count) {
    sketch *s = of_frame(local_count);
    add_group(s, "0:8");
    return with_list(s, add_group(s, "0:8"));
}

static sketch *of_one_monitor_counted_as(uint32_t count) {
    sketch *s = with_monitors(of_frame(0), 4);
    cr_assert_eq(add_group(s, "%u:n 0:s3 0:s3 0:1", count), 4);
    return s;
}

static sketch *of_one_node_counted_as(uint32_t count) {
    sketch *s = of_frame(0);
    return with_annex(s, add_group(s, "0:n %u:n 2:n 0:n 7:5 %d:2 0:8", count, SPK_OP_PIECES));
}

Test(refused_groups, a_group_that_runs_past_the_stream) {
    EXPECT_EDGE(of_last_byte_as_a_list_of, 2, 3, overrun);
    EXPECT_EDGE(of_one_monitor_counted_as, 1, 2, overrun);
    EXPECT_EDGE(of_one_node_counted_as, 1, 2, overrun);
}

/* Two lists of two bytes each. */
static sketch *of_lists_at_1_and(uint32_t offset) {
    sketch *s = of_frame(10);
    s->sites[0].offsets[FRAME_COLUMN] = add_group(s, "0:8*%u", offset + 1);
    return with_list(s, offset);
}

Test(refused_groups, groups_that_take_more_than_the_stream_by_overlapping) {
    EXPECT_EDGE(of_lists_at_1_and, 3, 2, overrun);
}

/* ---- Lists ---- */

static sketch *of_index_width(uint32_t width) {
    sketch *s = of_frame(1);
    return with_list(s, add_list(s, (long_head){.index_width = width}, "1:1 2:%u", width));
}

static sketch *of_own_count(uint32_t count) {
    sketch *s = of_frame(0);
    return with_list(s, add_list(s, (long_head){.has_gaps = true, .own_count = count}, "0:n"));
}

static sketch *of_entries_in_two_slots(uint32_t count) {
    sketch *s = of_frame(2);
    return with_list(s, add_list(s, (long_head){.has_gaps = true}, "%u:n 0:2*%u", count, count));
}

/* With one entry in 8 slots, a gap is scaled(2). */
static sketch *of_gap(uint64_t gap) {
    sketch *s = of_frame(8);
    return with_list(s, add_list(s, (long_head){.has_gaps = true}, "1:n %" PRIu64 ":s2 0:1", gap));
}

static sketch *of_base(uint64_t offset) {
    sketch *s = of_frame(0);
    return with_list(s, add_list(s, (long_head){.base = offset}, " "));
}

Test(refused_lists, each_number_that_is_too_large) {
    uint64_t past_32_bits = (uint64_t)UINT32_MAX + 1;
    EXPECT_EDGE(of_index_width, 32, 33, too_large);
    EXPECT_EDGE(of_own_count, SPK_MAX_VALUES, SPK_MAX_VALUES + 1, too_large);
    EXPECT_EDGE(of_entries_in_two_slots, 2, 3, too_large);
    EXPECT_REFUSED(of_gap(past_32_bits), too_large);
    EXPECT_REFUSED(of_base(UINT32_MAX), outside);
    EXPECT_REFUSED(of_base(past_32_bits), too_large);
    EXPECT_REFUSED(with_monitors(of_frame(0), UINT32_MAX), outside);
    EXPECT_REFUSED(with_monitors(of_frame(0), past_32_bits), too_large);
}

Test(refused_lists, a_gap_that_leaves_the_list) {
    EXPECT_EDGE(of_gap, 7, 8, "a value lies outside its list");
    EXPECT_REFUSED(of_gap(UINT32_MAX), "a value lies outside its list");
}

/* The value is in the last slot, past the first 32. */
static uint32_t add_list_naming(sketch *s, uint32_t index, uint32_t base) {
    return add_list(s, (long_head){.base = base, .index_width = 3}, "0:32 1:1 %u:3", index);
}

static sketch *of_list_naming(uint32_t index) {
    sketch *s = of_frame(33);
    return with_list(s, add_list_naming(s, index, 0));
}

static sketch *of_gaps_naming(uint32_t index) {
    sketch *s = of_frame(1);
    long_head head = {.has_gaps = true, .index_width = 32};
    return with_list(s, add_list(s, head, "1:n 0:n %u:32", index));
}

static sketch *of_patch_naming(uint32_t index) {
    sketch *s = of_frame(33);
    return with_list(s, add_list_naming(s, index, add_list_naming(s, 0, 0)));
}

static sketch *of_base_naming(uint32_t index) {
    sketch *s = of_frame(33);
    return with_list(s, add_list_naming(s, 0, add_list_naming(s, index, 0)));
}

Test(refused_lists, an_index_past_the_dictionary) {
    EXPECT_EDGE(of_list_naming, 2, 3, no_such_value);
    EXPECT_EDGE(of_gaps_naming, 2, UINT32_MAX, no_such_value);
    EXPECT_EDGE(of_patch_naming, 3, 4, no_such_value);
    EXPECT_EDGE(of_base_naming, 2, 3, no_such_value);
}

Test(refused_lists, an_entry_that_is_no_value) {
    EXPECT_EDGE(of_list_naming, 0, 1, no_such_value);
    EXPECT_EDGE(of_patch_naming, 1, 2, no_such_value);
}

/* Site 0 has list `seen`, counting from 1, so that verification has already been there. */
static sketch *of_bases(uint32_t count, uint32_t seen) {
    sketch *s = of_frame(33);
    for (uint32_t i = 1, offset = 0; i <= count + 1; i++) {
        offset = add_list_naming(s, 0, offset);
        s->sites[i == seen ? 0 : 1].offsets[FRAME_COLUMN] = offset;
    }
    return s;
}

Test(refused_lists, a_base_that_has_a_base) {
    const char *chained = "a list's base has a base";
    for (uint32_t seen = 0; seen <= 2; seen++) {
        EXPECT_ACCEPTED(of_bases(1, seen));
        EXPECT_REFUSED(of_bases(2, seen), chained);
    }
    EXPECT_REFUSED(of_base(1), chained);
}

/* ---- Monitors ---- */

static sketch *of_monitors(uint32_t count) {
    sketch *s = of_frame(0);
    return with_monitors(s, add_group(s, "%u:n 0:9*%u", count, count));
}

static sketch *of_second_monitor(uint64_t owner, uint64_t lock) {
    sketch *s = of_frame(0);
    return with_monitors(s, add_group(s, "2:n 0:9 %" PRIu64 ":s3 %" PRIu64 ":s3 1:1", owner, lock));
}

Test(refused_monitors, too_many) {
    EXPECT_EDGE(of_monitors, SPK_MAX_VALUES, SPK_MAX_VALUES + 1, too_large);
}

Test(refused_monitors, an_owner_or_a_lock_that_is_no_value) {
    EXPECT_ACCEPTED(of_second_monitor(3, 3));
    for (uint32_t named = 2; named <= 4; named += 2) {
        EXPECT_REFUSED(of_second_monitor(named, 3), no_such_value);
        EXPECT_REFUSED(of_second_monitor(3, named), no_such_value);
    }
    EXPECT_REFUSED(of_second_monitor((uint64_t)UINT32_MAX + 1, 3), too_large);
    EXPECT_REFUSED(of_second_monitor(3, (uint64_t)UINT32_MAX + 1), too_large);
}

/* ---- Annexes ---- */

static sketch *of_nodes(uint32_t count, uint32_t op_width, uint32_t tag_width) {
    sketch *s = of_frame(0);
    return with_annex(s, add_group(s, "0:n %u:n %u:n %u:n 0:5 %d:%u*%u", count, op_width, tag_width,
                                   SPK_OP_PIECES, op_width + tag_width + 1, count));
}

static sketch *of_extra(uint64_t offset) {
    sketch *s = of_frame(0);
    return with_annex(s, add_group(s, "%" PRIu64 ":n 0:n", offset));
}

Test(refused_annexes, each_number_that_is_too_large) {
    EXPECT_ACCEPTED(of_nodes(SPK_MAX_NODES, 2, 0));
    EXPECT_REFUSED(of_nodes(SPK_MAX_NODES + 1, 2, 0), too_large);
    EXPECT_ACCEPTED(of_nodes(1, 8, 32));
    EXPECT_REFUSED(of_nodes(1, 9, 32), too_large);
    EXPECT_REFUSED(of_nodes(1, 8, 33), too_large);
    EXPECT_REFUSED(of_extra(UINT32_MAX), outside);
    EXPECT_REFUSED(of_extra((uint64_t)UINT32_MAX + 1), too_large);
}

/* Its args are all dead. */
static sketch *of_second_node(uint32_t op, uint32_t arg_count) {
    sketch *s = of_frame(0);
    uint32_t args = add_group(s, "%u:3 0:3 0:%u", arg_count, arg_count);
    return with_annex(s, add_group(s, "0:n 2:n 8:n 0:n 0:5 16:8 0:1 %u:8 %u:1", op, args));
}

Test(refused_annexes, a_reserved_op) {
    const char *reserved = "a node has one of the reserved ops 5 to 15";
    EXPECT_ACCEPTED(of_second_node(2, 2));
    EXPECT_REFUSED(of_second_node(5, 2), reserved);
    EXPECT_REFUSED(of_second_node(15, 2), reserved);
    EXPECT_ACCEPTED(of_second_node(16, 2));
}

Test(refused_annexes, a_node_with_too_few_args) {
    EXPECT_ACCEPTED(of_second_node(SPK_OP_OBJECT, 1));
    EXPECT_REFUSED(of_second_node(SPK_OP_OBJECT, 0),
                   "an object node needs its class as its first arg");
    EXPECT_ACCEPTED(of_second_node(SPK_OP_SELECT, 2));
    EXPECT_REFUSED(of_second_node(SPK_OP_SELECT, 1),
                   "a select node needs a selector and a fallback as its first args");
}
