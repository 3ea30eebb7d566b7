/* What the JIT, the collector and deoptimization agree on about compiled code.
 *
 * A compiled frame's base is RBP. Above it are the caller's RBP and the return address. Compiled
 * code takes its inputs from the VM's `arguments`, and returns its result in RAX. */
#ifndef TINYVM_COMPILED_H
#define TINYVM_COMPILED_H

#include "vm.h"
#include "x86.h"

/* The registers that hold values. A call preserves them. scopepack knows them by x86's numbers. */
enum { VALUE_REGISTER_COUNT = 5, REGISTER_COUNT = 16 };
static const reg value_registers[VALUE_REGISTER_COUNT] = {RBX, R12, R13, R14, R15};

/* Our own type, beside scopepack's: a `value`, which may or may not be a reference. */
enum { TYPE_TAGGED = SPK_FIRST_HOST_TYPE };

/* A site's flags. All but the first are guards. */
typedef enum site_kind { SITE_CALL, SITE_OVERFLOW, SITE_TYPE, SITE_STACK } site_kind;

typedef struct compiled {
    struct compiled *next;
    function *function; /* null for a stub */
    uint8_t *code;      /* mapped, with the blob right after it */
    size_t code_size, blob_size;
    const uint8_t *entry;
    spk_unit unit;
} compiled;

/* What a stub leaves on the machine stack when compiled code calls into C. */
typedef struct exit_frame {
    struct exit_frame *previous;
    uint64_t registers[VALUE_REGISTER_COUNT];
    const uintptr_t *frame_base;
    uintptr_t return_address;
} exit_frame;

/* A compiled frame, as scopepack wants it described. */
typedef struct stopped_frame {
    const compiled *compiled;
    uint32_t site;
    spk_machine machine;
    spk_register registers[REGISTER_COUNT];
} stopped_frame;

/* ---- jit.c ---- */

/* Sets the function's entry, unless it is too large to compile. */
void compile_function(vm *vm, function *function);

/* ---- code.c ---- */

/* Makes the code executable, with the recorder's blob beside it. */
compiled *install_code(vm *vm, function *function, const assembler *code, uint32_t entry);
void install_stubs(vm *vm);
const compiled *find_code(const vm *vm, uintptr_t address); /* or null */
void free_all_code(vm *vm);

/* ---- stack_walk.c ---- */

/* Describes the frame that made the exit. */
void open_exiting_frame(vm *vm, exit_frame *exit, stopped_frame *frame);
void move_compiled_roots(vm *vm);

/* ---- deoptimize.c ---- */

spk_deopt *create_deopt(vm *vm);

/* After a guard has failed: finishes the compiled function in the interpreter. */
value deoptimize(vm *vm, exit_frame *exit);

void arm_forced_guard(vm *vm);
value datum_to_value(const vm *vm, const spk_datum *datum);

/* ---- trace.c ---- */

void trace_compiled(const vm *vm, const compiled *code);
void trace_deoptimized(const vm *vm, const stopped_frame *frame, const spk_deopt_result *result);

#endif
