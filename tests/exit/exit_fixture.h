/* An spk_exit on top of the fixture for deoptimization, whose host moves every object. */
#ifndef SPK_TESTS_EXIT_FIXTURE_H
#define SPK_TESTS_EXIT_FIXTURE_H

#include "deopt/fixture.h"

#include <scopepack/exit.h>

void set_up_exits(void);
void tear_down_exits(void);

enum { SLOT_COUNT = 2048, LITERAL_COUNT = 4, BOXED_TAG = 500 };
#define UNTOUCHED 0x5a5a5a5a5a5a5a5aU

/* These may be changed until the first exit. `box` moves every object, and makes one whose tag is
 * BOXED_TAG + the value's bits. A handle's slot is its object's address. */
extern spk_exit_options options;
extern spk_slot_rule rules[256];

extern spk_exit *exits;
extern spk_exit_unit exit_unit;
extern uint64_t literals[LITERAL_COUNT];
extern uint64_t slots[SLOT_COUNT];
extern spk_exit_target target;

/* Finishes the site, makes `exits` if there is none, and sets every slot to UNTOUCHED. */
void prepare_exit(void);

/* The same, and then exits at site 0. */
spk_status take_exit(void);

/* Expects success by that path, and exactly these slots. */
#define EXPECT_SLOTS(is_direct, ...)                                                               \
    (expect_exit(is_direct), expect_slots((uint64_t[]){__VA_ARGS__},                               \
                                          sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)))

enum { GENERAL, DIRECT };

void expect_exit(bool is_direct);
void expect_slots(const uint64_t *expected, size_t count);
void expect_untouched_from(size_t slot);

#endif
