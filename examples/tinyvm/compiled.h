/* What the JIT, the collector and deoptimization agree on about compiled code.
 *
 * A compiled frame's base is RBP. Above it are the caller's RBP and the return address. Compiled
 * code takes its inputs from the VM's `arguments`, and returns its result in RAX. A handler gets
 * its exception there too. */
#ifndef TINYVM_COMPILED_H
#define TINYVM_COMPILED_H

#include "vm.h"
#include "x86.h"

/* The registers that hold values. A call preserves them. scopepack's stubs use DWARF's numbers,
 * which for these five are x86's own. */
enum {
    VALUE_REGISTER_COUNT = 5,
    DWARF_RSI = 4,
    SAVED_RBP_OFFSET = -16 /* from the caller's RSP */
};
static const reg value_registers[VALUE_REGISTER_COUNT] = {RBX, R12, R13, R14, R15};

/* Our own type, beside scopepack's: a `value`, which may or may not be a reference. */
enum { TYPE_TAGGED = SPK_FIRST_HOST_TYPE };
extern const spk_type_info value_types[256];

enum { CACHE_BYTES = 1 << 14 }; /* of decoded sites, for the walker and for the exits */

/* A site's flags. All but the first are guards. */
typedef enum site_kind { SITE_CALL, SITE_OVERFLOW, SITE_TYPE, SITE_STACK } site_kind;

typedef struct compiled {
    struct compiled *next;
    function *function;
    value (*entry)(void);
    uint32_t code_size;
    spk_exit_unit unit; /* its blob is mapped, with the code right after it */
    spk_unit opened;
    bool on_stack; /* while free_replaced_code runs */
} compiled;

/* ---- jit.c ---- */

/* Sets the function's entry, unless it is too large to compile. */
void compile_function(vm *vm, function *function);

/* ---- code.c ---- */

/* Makes the code executable, with the recorder's blob beside it. */
compiled *install_code(vm *vm, function *function, const assembler *code, uint32_t entry);

/* Frees all code that is no function's entry and has no frame. */
void free_replaced_code(vm *vm);
void free_all_code(vm *vm);

/* ---- stack_walk.c ---- */

/* Compiled code calls it with the VM in RDI, and in RSI an instruction to execute, or null to
 * deoptimize. */
value runtime_stub(void);

spk_walker *create_walker(vm *vm);
void begin_walk(vm *vm);
void move_compiled_roots(vm *vm);

/* Begins a walk, and takes one step, which must lead to a frame. */
const spk_walk_frame *find_frame(vm *vm, const spk_walk_frame *(*step)(spk_walker *));

/* ---- deoptimize.c ---- */

spk_exit *create_exits(vm *vm);

/* After a guard has failed: finishes the compiled function in the interpreter. */
value deoptimize(vm *vm);

void arm_forced_guard(vm *vm);

/* ---- trace.c ---- */

void trace_compiled(const vm *vm, const compiled *code);
void trace_deoptimized(const vm *vm, const compiled *code, const spk_exit_target *target);

#endif
