/* What each processor's file gives to stubs.c, and the layout that its assembly relies on. */
#ifndef SPKI_STUBS_PROCESSOR_H
#define SPKI_STUBS_PROCESSOR_H

#include "base/compiler.h"

#include <scopepack/stubs.h>

#if defined(__x86_64__)
#define SPKI_STUB_FRAME_SIZE 1184 /* sizeof(spk_stub_frame), rounded up to 16 */
#define SPKI_PRESERVED_REGISTERS 3, 6, 12, 13, 14, 15
#else
#define SPKI_STUB_FRAME_SIZE 3072
#define SPKI_PRESERVED_REGISTERS                                                                   \
    19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79
#endif

_Static_assert(sizeof(spk_stub_frame) <= SPKI_STUB_FRAME_SIZE, "the stub leaves room for it");
_Static_assert(offsetof(spk_stub_frame, vectors) == sizeof(uint64_t) * SPK_STUB_WORDS,
               "the vectors follow the words");

#define SPKI_TEXT_OF(words) #words
#define SPKI_TEXT(macro) SPKI_TEXT_OF(macro)

#define SPKI_BEGIN_FUNCTION(name)                                                                  \
    ".pushsection .text\n .balign 16\n .globl " #name "\n .hidden " #name "\n .type " #name        \
    ", %function\n" #name ":\n .cfi_startproc\n"
#define SPKI_END_FUNCTION(name) ".cfi_endproc\n .size " #name ", . - " #name "\n .popsection\n"

/* Loads the preserved registers from `preserved`, in the order of the list above, and only then
 * sets the stack pointer, after which a signal may overwrite them. */
_Noreturn __attribute__((visibility("hidden"))) void
spki_jump_to_frame(const uint64_t *preserved, uintptr_t sp, uintptr_t address, uint64_t result);

#endif
