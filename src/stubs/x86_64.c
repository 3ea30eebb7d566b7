/* The stubs for x86-64, with the System V calling convention. */
#include "processor.h"

#if defined(__x86_64__)

/* Each general register with its DWARF number, but for rbp (6) and rsp (7). */
/* clang-format off */
#define EACH_WORD(DO) \
    DO(rax, 0) DO(rdx, 1) DO(rcx, 2) DO(rbx, 3) DO(rsi, 4) DO(rdi, 5) DO(r8, 8) \
    DO(r9, 9) DO(r10, 10) DO(r11, 11) DO(r12, 12) DO(r13, 13) DO(r14, 14) DO(r15, 15)
/* clang-format on */
#define SAVE_WORD(name, number) "movq %" #name ", 8 * " #number "(%rsp)\n"
#define LOAD_WORD(name, number) "movq 8 * " #number "(%rsp), %" #name "\n"
#define EACH_VECTOR(instruction)                                                                   \
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n .endr\n"

/* clang-format off */
__asm__(SPKI_BEGIN_FUNCTION(spk_enter_runtime)
        "endbr64\n"
        "pushq %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "movq %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "subq $" SPKI_TEXT(SPKI_STUB_FRAME_SIZE) ", %rsp\n"
        "andq $-16, %rsp\n"
        EACH_WORD(SAVE_WORD)
        EACH_VECTOR("movaps %xmm\\n, 128 + 16 * \\n(%rsp)")
        "movq (%rbp), %rax\n"
        SAVE_WORD(rax, 6)
        "leaq 16(%rbp), %rax\n"
        SAVE_WORD(rax, 7)

        "movq %rsp, %rdi\n"
        "call *%r11\n"

        LOAD_WORD(rax, 6)
        "movq %rax, (%rbp)\n"
        EACH_VECTOR("movaps 128 + 16 * \\n(%rsp), %xmm\\n")
        EACH_WORD(LOAD_WORD)
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        ".cfi_restore %rbp\n"
        "ret\n"
        SPKI_END_FUNCTION(spk_enter_runtime));

__asm__(SPKI_BEGIN_FUNCTION(spki_jump_to_frame)
        ".cfi_undefined %rip\n"
        "movq 0(%rdi), %rbx\n"
        "movq 8(%rdi), %rbp\n"
        "movq 16(%rdi), %r12\n"
        "movq 24(%rdi), %r13\n"
        "movq 32(%rdi), %r14\n"
        "movq 40(%rdi), %r15\n"
        "movq %rcx, %rax\n"
        "movq %rcx, %xmm0\n"
        "movq %rsi, %rsp\n"
        "jmp *%rdx\n"
        SPKI_END_FUNCTION(spki_jump_to_frame));
/* clang-format on */

#endif
