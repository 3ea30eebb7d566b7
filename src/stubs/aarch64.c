/* The stubs for AArch64, with the standard calling convention. */
#include "processor.h"

#if defined(__aarch64__)

/* Two registers at a time, with the number of the first. x18 may belong to the platform, which
 * never changes it during a call. */
/* clang-format off */
#define EACH_PAIR_TO_27(DO) \
    DO(0, 1) DO(2, 3) DO(4, 5) DO(6, 7) DO(8, 9) DO(10, 11) DO(12, 13) \
    DO(14, 15) DO(16, 17) DO(18, 19) DO(20, 21) DO(22, 23) DO(24, 25) DO(26, 27)
/* clang-format on */
#define EACH_PAIR_TO_29(DO) EACH_PAIR_TO_27(DO) DO(28, 29)
#define EACH_PAIR(DO) EACH_PAIR_TO_29(DO) DO(30, 31)
#define SAVE_WORDS(a, b) "stp x" #a ", x" #b ", [sp, #8 * " #a "]\n"
#define LOAD_WORDS(a, b) "ldp x" #a ", x" #b ", [sp, #8 * " #a "]\n"
#define SAVE_VECTORS(a, b) "stp q" #a ", q" #b ", [sp, #256 + 16 * " #a "]\n"
#define LOAD_VECTORS(a, b) "ldp q" #a ", q" #b ", [sp, #256 + 16 * " #a "]\n"
#define FRAME_SIZE SPKI_TEXT(SPKI_STUB_FRAME_SIZE)

/* As on x86-64, the return address is in the word below the caller's stack pointer. */
/* clang-format off */
__asm__(SPKI_BEGIN_FUNCTION(spk_enter_runtime)
        "hint 34\n" /* bti c */
        "stp x29, x30, [sp, #-16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset 29, -16\n"
        ".cfi_offset 30, -8\n"
        "sub sp, sp, #" FRAME_SIZE "\n"
        ".cfi_def_cfa_offset 16 + " FRAME_SIZE "\n"
        EACH_PAIR_TO_29(SAVE_WORDS)
        EACH_PAIR(SAVE_VECTORS)
        "add x29, sp, #" FRAME_SIZE "\n"
        "add x0, x29, #16\n"
        "stp x30, x0, [sp, #8 * 30]\n"

        "mov x0, sp\n"
        "blr x17\n"

        EACH_PAIR(LOAD_VECTORS)
        EACH_PAIR_TO_29(LOAD_WORDS)
        "ldr x30, [sp, #8 + " FRAME_SIZE "]\n"
        "add sp, sp, #16 + " FRAME_SIZE "\n"
        ".cfi_def_cfa_offset 0\n"
        ".cfi_restore 29\n"
        ".cfi_restore 30\n"
        "ret\n"
        SPKI_END_FUNCTION(spk_enter_runtime));

/* It leaves by `ret`, which may land anywhere even where branch targets are checked. */
__asm__(SPKI_BEGIN_FUNCTION(spki_jump_to_frame)
        ".cfi_undefined 30\n"
        "ldp x19, x20, [x0]\n"
        "ldp x21, x22, [x0, #16]\n"
        "ldp x23, x24, [x0, #32]\n"
        "ldp x25, x26, [x0, #48]\n"
        "ldp x27, x28, [x0, #64]\n"
        "ldr x29, [x0, #80]\n"
        "ldp d8, d9, [x0, #88]\n"
        "ldp d10, d11, [x0, #104]\n"
        "ldp d12, d13, [x0, #120]\n"
        "ldp d14, d15, [x0, #136]\n"
        "mov x0, x3\n"
        "fmov d0, x3\n"
        "mov x30, x2\n"
        "mov sp, x1\n"
        "ret\n"
        SPKI_END_FUNCTION(spki_jump_to_frame));
/* clang-format on */

#endif
