/* Three functions in assembly, as a JIT would make them. Each keeps a frame pointer, saves one
 * register, and has one slot at its stack pointer.
 *
 *     outer(x)   holds x in the register and x + 1 in the slot; returns middle() + both
 *                its handler returns what was thrown + the register + 1000
 *     middle()   holds 20 in the register; returns inner() + the register
 *     inner()    holds 300 in the slot; returns the runtime's result + the slot */
#ifndef SPK_TESTS_STUBS_COMPILED_H
#define SPK_TESTS_STUBS_COMPILED_H

#include <scopepack/stubs.h>

enum { SAVED_OFFSET = -24 }; /* of the register, from the caller's stack pointer */

#if defined(__x86_64__)
enum { HELD_REGISTER = 3 };
#else
enum { HELD_REGISTER = 19 };
#endif

typedef struct function_labels {
    uintptr_t start, body, after_call, epilogue, end; /* the frame is whole in [body, epilogue) */
} function_labels;

enum { OUTER, MIDDLE, INNER, FUNCTION_COUNT };
extern const function_labels labels[FUNCTION_COUNT];
extern const char outer_handler[];

uint64_t outer(uint64_t x);

/* `inner` enters this, and a return to `patched_return` does too. */
void runtime(spk_stub_frame *frame);
extern const char patched_return[];

/* Sets every general register that the stub keeps to 100 plus its number, and the first and last
 * vectors to 1 and 2. Then it enters the runtime, and stores what they hold. */
void enter_with_known_registers(uint64_t words[SPK_STUB_WORDS], uint64_t vectors[2]);

#endif
