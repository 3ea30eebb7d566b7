/* Random stacks of random sites, against a model that works on word numbers. */
#include "fixture.h"

#include <string.h>

TestSuite(random_stacks, .init = set_up, .fini = tear_down);

enum { UNITS = 200, FRAME_WORDS = 160, DEPTH = 20, FIRST_FREE = 2, NONE = -1, ROOT = -2 };

typedef struct model_site {
    int32_t words;
    int16_t slots[FRAME_WORDS]; /* NONE, ROOT, or the slot that it is derived from */
    bool holds_root[REGISTERS];
    int16_t saved_at[REGISTERS];
} model_site;

static model_site sites[UNITS];
static uint64_t seed = 1;

static bool one_in(uint32_t count) {
    return random_below(&seed, count) == 0;
}

/* Style 3 mixes the other three names of a slot. */
static spk_value name_slot(const model_site *site, uint32_t style, int32_t slot, uint8_t type) {
    style = style == 3 ? random_below(&seed, 3) : style;
    return style == 0   ? spk_stack(type, slot * WORD)
           : style == 1 ? spk_mem(type, slot * WORD, SP)
                        : spk_mem(type, (slot + 2 - site->words) * WORD, FP);
}

static void make_site(model_site *site, uintptr_t start) {
    uint32_t style = random_below(&seed, 4);
    bool has_derived = one_in(3);
    int32_t slot = 0, last_root = NONE;
    site->words = 10 + (int32_t)random_below(&seed, one_in(5) ? FRAME_WORDS - 10 : 12);
    memset(site->slots, NONE, sizeof site->slots);
    begin_site(4, 0);
    for (int reg = FIRST_FREE; reg < UNSAVED; reg++) {
        site->saved_at[reg] = (int16_t)(one_in(3) ? slot++ : NONE);
        if (site->saved_at[reg] != NONE && one_in(4)) {
            spk_add_saved_register(recorder, name_slot(site, style, slot - 1, SPK_WORD),
                                   spk_reg(SPK_WORD, (uint16_t)reg));
        } else if (site->saved_at[reg] != NONE) {
            spk_add_unit_saved_register(recorder, (slot - 1 - site->words) * WORD, (uint16_t)reg);
        }
        site->holds_root[reg] = site->saved_at[reg] != NONE && one_in(2);
        if (site->holds_root[reg]) {
            spk_add_root(recorder, spk_reg(SPK_REF, (uint16_t)reg));
        }
    }
    for (; slot < site->words - 2; slot++) {
        if (has_derived && last_root != NONE && one_in(3)) {
            site->slots[slot] = (int16_t)last_root;
            spk_add_derived_root(recorder, name_slot(site, style, slot, SPK_ADDR),
                                 name_slot(site, style, last_root, SPK_REF));
        } else if (!one_in(3)) {
            site->slots[slot] = ROOT;
            last_root = slot;
        }
        for (int names = 0; site->slots[slot] != NONE && names < 2; names++) {
            if (one_in(30) || (names == 0 && site->slots[slot] == ROOT)) {
                spk_add_root(recorder, name_slot(site, style, slot, SPK_REF));
            }
        }
    }
    spk_end_site(recorder);
    add_unit(start, (uint32_t)site->words, 0);
}

static uintptr_t expected[STACK_WORDS], expected_saved[REGISTERS];

/* Lays out a stack, and works out what doubling each root leaves in it. */
static void make_stack(void) {
    const model_site *chain[DEPTH];
    size_t bases[DEPTH];
    clear_stack();
    for (size_t i = 0; i < DEPTH; i++) {
        uint32_t unit = random_below(&seed, UNITS);
        chain[i] = &sites[unit];
        bases[i] = (size_t)(push_frame(A + unit * UNIT_SIZE + 4, (size_t)chain[i]->words) - stack);
        for (int32_t slot = 0; slot < chain[i]->words - 2; slot++) {
            stack[bases[i] + (size_t)slot] = (uintptr_t)random_next(&seed);
        }
    }
    uintptr_t *places[REGISTERS];
    for (int reg = FIRST_FREE; reg < UNSAVED; reg++) {
        expected_saved[reg] = saved[reg] = (uintptr_t)random_next(&seed);
        places[reg] = &expected_saved[reg];
    }
    memcpy(expected, stack, sizeof stack);
    for (size_t i = 0; i < DEPTH; i++) {
        const uintptr_t *before = stack + bases[i];
        uintptr_t *after = expected + bases[i];
        for (int32_t slot = 0; slot < chain[i]->words; slot++) {
            int32_t base = chain[i]->slots[slot];
            after[slot] += base == NONE ? 0 : before[base == ROOT ? slot : base];
        }
        for (int reg = FIRST_FREE; reg < UNSAVED; reg++) {
            *places[reg] *= chain[i]->holds_root[reg] ? 2 : 1;
            places[reg] =
                chain[i]->saved_at[reg] == NONE ? places[reg] : after + chain[i]->saved_at[reg];
        }
    }
}

static spk_status collect_frame_by_frame(void) {
    spk_status status = SPK_OK;
    visit_count = 0;
    spk_walk_begin(walker(), &top);
    for (const spk_walk_frame *frame; status == SPK_OK && (frame = spk_walk_next(walker()));) {
        spk_unit unit;
        spk_open(&unit, frame->code->blob, frame->code->blob_size);
        status = spk_visit_roots(&unit, frame->site, frame->machine, &visitor, &error);
    }
    return status == SPK_OK ? spk_walk_end(walker(), &error) : status;
}

Test(random_stacks, every_cache_and_either_call_move_the_same_roots) {
    const size_t cache_sizes[] = {1, 4096, 262144};
    for (uint32_t unit = 0; unit < UNITS; unit++) {
        make_site(&sites[unit], A + unit * UNIT_SIZE);
    }
    for (size_t setting = 0; setting < 6; setting++) {
        drop_walker();
        options.cache_size = cache_sizes[setting / 2];
        options.steps_by_size = setting % 2;
        for (int round = 0; round < 100; round++) {
            make_stack();
            cr_assert_eq(round % 4 ? collect() : collect_frame_by_frame(), SPK_OK, "%s",
                         error.message);
            cr_assert(memcmp(stack, expected, sizeof stack) == 0);
            cr_assert(memcmp(saved + FIRST_FREE, expected_saved + FIRST_FREE,
                             (size_t)(UNSAVED - FIRST_FREE) * WORD) == 0);
        }
    }
}

static void check_bounds(void *context, void *address, uint8_t type) {
    (void)context, (void)type;
    uintptr_t at = (uintptr_t)address;
    cr_assert((at >= top.sp && at + WORD <= top.stack_end) || at - (uintptr_t)saved < sizeof saved);
}

Test(random_stacks, a_walk_of_a_damaged_stack_ends_within_it) {
    size_t failures = 0;
    for (uint32_t unit = 0; unit < UNITS; unit++) {
        make_site(&sites[unit], A + unit * UNIT_SIZE);
    }
    visitor.visit = check_bounds;
    for (int round = 0; round < 1000; round++) {
        drop_walker();
        options.cache_size = 4096;
        options.steps_by_size = round % 2;
        make_stack();
        top.stack_end = (uintptr_t)(stack + 1 + random_below(&seed, 600));
        for (int i = 0; i < 30; i++) {
            stack[random_below(&seed, 600)] = one_in(2)
                                                  ? A + random_below(&seed, UNITS) * UNIT_SIZE + 4
                                                  : (uintptr_t)(stack + random_below(&seed, 700));
        }
        failures += collect() != SPK_OK;
    }
    cr_assert_gt(failures, 500);
}
