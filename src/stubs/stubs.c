/* The C halves of the stubs. They use only the core's public calls. */
#include "processor.h"

#include <string.h>

spk_stack_top spk_stub_top(spk_stub_frame *frame, uintptr_t stack_end) {
    if (!frame) {
        return (spk_stack_top){0};
    }
    for (size_t reg = 0; reg < SPK_STUB_REGISTERS; reg++) {
        frame->table[reg] = reg < SPK_STUB_WORDS
                                ? (spk_register){&frame->words[reg], 0, sizeof *frame->words, 0}
                            : reg < SPK_STUB_FIRST_VECTOR
                                ? (spk_register){0}
                                : (spk_register){frame->vectors[reg - SPK_STUB_FIRST_VECTOR], 0,
                                                 sizeof *frame->vectors, 0};
    }
    uintptr_t sp = frame->words[SPK_STUB_SP];
    uintptr_t *return_slot = (uintptr_t *)sp - 1; /* NOLINT(performance-no-int-to-ptr) */
    return (spk_stack_top){return_slot, sp, stack_end, frame->table, SPK_STUB_REGISTERS};
}

/* The core's own helper is hidden in its shared library. */
static spk_status fail_to_resume(spk_error *error, spk_status status, int reg) {
    if (error) {
        *error = (spk_error){.status = status};
        snprintf(error->message, sizeof error->message,
                 reg < 0 ? "there is no frame to resume"
                         : "the frame cannot be resumed, since register %d was not saved",
                 reg);
    }
    return status;
}

spk_status spk_resume(spk_walker *walker, const spk_walk_frame *frame, uintptr_t address,
                      uint64_t result, spk_error *error) {
    static const uint8_t preserved[] = {SPKI_PRESERVED_REGISTERS};
    spk_status status = spk_walk_end(walker, error);
    if (status != SPK_OK || !frame) {
        return status != SPK_OK ? status : fail_to_resume(error, SPK_ERROR_MISUSE, -1);
    }
    const spk_machine *machine = frame->machine;
    uint64_t values[sizeof preserved];
    for (size_t i = 0; i < sizeof preserved; i++) {
        const spk_register *saved =
            preserved[i] < machine->register_count ? &machine->registers[preserved[i]] : NULL;
        if (!saved || saved->size < sizeof *values || !saved->data) {
            return fail_to_resume(error, SPK_ERROR_UNAVAILABLE, preserved[i]);
        }
        memcpy(&values[i], saved->data, sizeof *values);
    }
    spki_jump_to_frame(values, frame->sp, address, result);
}
