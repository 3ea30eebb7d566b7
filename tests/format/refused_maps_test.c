/* Each refusal of a block of maps, and of slot maps. */
#include "format/verdicts.h"

#include <inttypes.h>

enum { LISTED, DIRECT, RUNS };

static const char bad_block[] = "a block of maps is out of place, or of no known form";
static const char no_such_root[] = "a map names a root that does not exist";
static const char derived_late[] = "a derived root comes after a plain one";
static const char too_many[] = "a map has too many roots";

enum { PLAIN, DERIVED, SAVED, NO_PLACE, LAST_PLAIN, ENTRY_COUNT };

/* The entry width is 3, so the totals of runs have 8 bits. */
static sketch *of_entries(uint32_t site_count) {
    sketch *s = sketch_of_sites(site_count);
    add_entry(s, TAG_REG_REF, 0);
    for (int kind = SPK_ROOT_DERIVED; kind <= SPK_ROOT_SAVED; kind++) {
        add_wide_entry(s, "%d:n %d:3 0:5 0:s3 %d:3 0:5 1:s3", kind, WIDE_REG, WIDE_REG);
    }
    add_entry(s, TAG_LITERAL_REF, 0);
    add_entry(s, TAG_STACK_REF, 0);
    return s;
}

/* The block in question lies between two empty ones. */
#define OF_BLOCK(form, width, changes, ...)                                                        \
    sketch *s = of_entries(33);                                                                    \
    add_block(s, DIRECT, 0, 0);                                                                    \
    add_block(s, form, width, changes);                                                            \
    add_fields(&s->maps, __VA_ARGS__);                                                             \
    add_block(s, DIRECT, 0, 0);                                                                    \
    return s

/* ---- The directory ---- */

static sketch *of_second_block_moved_by(int32_t bits) {
    sketch *s = of_entries(33);
    for (int block = 0; block < 3; block++) {
        s->block_misplacement = block == 1 ? bits : 0;
        add_block(s, DIRECT, 1, 1);
        add_fields(&s->maps, "1:1");
    }
    return s;
}

static sketch *of_form(uint32_t form) {
    OF_BLOCK(form, 0, 0, " ");
}

static sketch *of_direct_width(uint32_t width) {
    OF_BLOCK(DIRECT, width, 1, "0:%u", width);
}

static sketch *of_one_root_in_a_run_of(uint32_t total) {
    OF_BLOCK(RUNS, 0, 1, "%u:8 %d:3", total, PLAIN);
}

Test(refused_maps, a_block_that_is_out_of_place_or_of_no_form) {
    EXPECT_EDGE(of_second_block_moved_by, 0, 1, bad_block);
    EXPECT_REFUSED(of_second_block_moved_by(-1), bad_block);
    EXPECT_EDGE(of_form, RUNS, RUNS + 1, bad_block);
    EXPECT_EDGE(of_direct_width, ENTRY_COUNT, ENTRY_COUNT + 1, bad_block);
    EXPECT_EDGE(of_one_root_in_a_run_of, 1, 255, bad_block); /* it ends past the blob */
}

/* ---- Roots ---- */

/* In a run, they are the last site's map, which is the block's second. */
static sketch *of_two_roots(uint32_t form, uint32_t first, uint32_t second) {
    OF_BLOCK(form, form == LISTED ? 2 : 0, 0x8001,
             form == LISTED ? "%u:3 %u:3 1:2 3:2" : "1:8 3:8 0:3 %u:3 %u:3", first, second);
}

static sketch *of_direct_root(uint32_t entry) {
    OF_BLOCK(DIRECT, ENTRY_COUNT, 0x8001, "0:5 %u:5", 1U << entry);
}

Test(refused_maps, a_root_that_is_no_entry_or_no_place) {
    for (uint32_t form = LISTED; form <= RUNS; form += RUNS) {
        EXPECT_ACCEPTED(of_two_roots(form, PLAIN, LAST_PLAIN));
        EXPECT_REFUSED(of_two_roots(form, PLAIN, ENTRY_COUNT), no_such_root);
        EXPECT_REFUSED(of_two_roots(form, PLAIN, NO_PLACE), no_such_root);
    }
    EXPECT_EDGE(of_direct_root, LAST_PLAIN, NO_PLACE, no_such_root);
}

Test(refused_maps, a_derived_root_that_is_not_first) {
    for (uint32_t form = LISTED; form <= RUNS; form += RUNS) {
        EXPECT_ACCEPTED(of_two_roots(form, DERIVED, PLAIN));
        EXPECT_REFUSED(of_two_roots(form, PLAIN, DERIVED), derived_late);
        EXPECT_REFUSED(of_two_roots(form, SAVED, DERIVED), derived_late);
    }
    EXPECT_EDGE(of_direct_root, SAVED, DERIVED, derived_late);
}

static sketch *of_direct_root_past_32_entries(uint32_t tag) {
    sketch *s = sketch_of_sites(1);
    for (uint32_t i = 0; i <= 32; i++) {
        add_entry(s, i == 32 ? tag : TAG_STACK_REF, i);
    }
    add_block(s, DIRECT, 33, 1);
    add_fields(&s->maps, "0:32 1:1");
    return s;
}

Test(refused_maps, a_root_that_is_no_place_late_in_a_bitmap) {
    EXPECT_EDGE(of_direct_root_past_32_entries, TAG_REG_REF, TAG_LITERAL_REF, no_such_root);
}

/* The dictionary has room for more, and its entry width is 17. */
static sketch *of_roots(uint32_t form, uint32_t count) {
    sketch *s = sketch_of_sites(1);
    s->count_width = 20;
    for (uint32_t i = 0; i < SPK_MAX_ROOTS + 2; i++) {
        add_entry(s, i % 2 ? TAG_REG_REF : TAG_STACK_REF, i / 2);
    }
    add_block(s, form, form == RUNS ? 0 : count + 1, 1);
    add_fields(&s->maps, "%u:22*%d", count, form == RUNS);
    for (uint32_t i = 0; form != DIRECT && i < count + (form == LISTED); i++) {
        add_fields(&s->maps, "%u:17", i);
    }
    if (form != RUNS) {
        add_fields(&s->maps, "0:1 1:1*%u", count);
    }
    return s;
}

Test(refused_maps, more_roots_than_the_limit_in_each_form) {
    for (uint32_t form = LISTED; form <= RUNS; form++) {
        EXPECT_ACCEPTED(of_roots(form, SPK_MAX_ROOTS));
        EXPECT_REFUSED(of_roots(form, SPK_MAX_ROOTS + 1), too_many);
    }
}

/* A reader would return the repeated root again, which only a writer must avoid. */
static blob of_one_root_repeated(uint32_t count) {
    sketch *s = of_entries(1);
    add_block(s, RUNS, 0, 1);
    add_fields(&s->maps, "%u:8 %d:3*%u", count, PLAIN, count);
    return sketch_finish(s);
}

Test(refused_maps, a_run_that_is_longer_than_the_dictionary) {
    expect_verdict(of_one_root_repeated(ENTRY_COUNT), SPK_OK, "", __LINE__);
    expect_verdict(of_one_root_repeated(ENTRY_COUNT + 1), SPK_ERROR_BAD_INPUT, too_many, __LINE__);
}

static sketch *of_totals(uint32_t first, uint32_t second) {
    OF_BLOCK(RUNS, 0, 7, "%u:8 %u:8 2:8 %d:3 %d:3", first, second, PLAIN, LAST_PLAIN);
}

Test(refused_maps, totals_of_runs_that_fall) {
    EXPECT_ACCEPTED(of_totals(1, 1));
    EXPECT_REFUSED(of_totals(1, 0), too_many);
    /* The third root would be the bits after the block, so it must not be looked at. */
    sketch *s = of_entries(17);
    add_block(s, RUNS, 0, 3);
    add_fields(&s->maps, "3:8 2:8 %d:3 %d:3", PLAIN, LAST_PLAIN);
    add_block(s, DIRECT, 3, 1);
    add_fields(&s->maps, "7:3");
    EXPECT_REFUSED(s, too_many);
}

/* ---- Slot maps ---- */

static const char out_of_range[] = "the stack slots are out of range";

/* One site, with a root in every slot. */
static sketch *of_slots(uint32_t type, uint32_t shift, int64_t first, uint32_t width) {
    sketch *s = sketch_of_sites(1);
    s->map_mode = MODE_SLOT_MAPS;
    s->sites_without_pc = 0;
    s->pc_width = 8;
    s->bucket_count = 1;
    add_fields(&s->pcs, "0:8");
    add_fields(&s->maps, "1:1 %u:8 %u:2 %" PRId64 ":s3 %u:s3 1:1*%u", type, shift,
               first < 0 ? -1 - 2 * first : 2 * first, width, width);
    return s;
}

Test(refused_slots, more_than_1024) {
    EXPECT_ACCEPTED(of_slots(SPK_REF, 3, 0, 1024));
    EXPECT_REFUSED(of_slots(SPK_REF, 3, 0, 1025), out_of_range);
}

Test(refused_slots, an_offset_past_32_bits_at_either_end) {
    for (uint32_t shift = 0; shift <= 3; shift++) {
        int64_t half = (int64_t)1 << (31 - shift);
        EXPECT_ACCEPTED(of_slots(SPK_REF, shift, -half, 2));
        EXPECT_REFUSED(of_slots(SPK_REF, shift, -half - 1, 2), out_of_range);
        EXPECT_ACCEPTED(of_slots(SPK_REF, shift, half - 2, 2));
        EXPECT_REFUSED(of_slots(SPK_REF, shift, half - 1, 2), out_of_range);
    }
}

Test(refused_slots, a_reserved_type) {
    const char *reserved = "a value has one of the reserved types 16 to 31";
    EXPECT_ACCEPTED(of_slots(15, 3, 0, 1));
    EXPECT_REFUSED(of_slots(16, 3, 0, 1), reserved);
    EXPECT_REFUSED(of_slots(31, 3, 0, 1), reserved);
    EXPECT_ACCEPTED(of_slots(32, 3, 0, 1));
}
