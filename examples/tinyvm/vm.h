/* The state of one run of a program. */
#ifndef TINYVM_VM_H
#define TINYVM_VM_H

#include "program.h"
#include "value.h"

#include <scopepack/deopt.h>
#include <scopepack/recorder.h>
#include <setjmp.h>

enum { MAX_FRAMES = 10000, MAX_STACK = 1 << 17, MAX_MONITORS = 1 << 14, MAX_HANDLES = 256 };

typedef struct vm_options {
    FILE *out;
    bool jit;
    bool trace;
    bool force; /* guards fail and collections run at random, from `seed` */
    uint64_t seed;
    bool wrong_slot; /* the JIT records a wrong place for each unboxed integer */
} vm_options;

typedef struct vm_events {
    uint64_t deopts, inlined_frames, objects_built, locks_retaken;
    uint64_t roots_moved; /* in compiled frames */
    uint64_t collections_in_deopt;
} vm_events;

typedef struct frame {
    function *function;
    int pc; /* in a caller, that of the call */
    value *base;
} frame;

/* Locking saves the object's lock depth beside the monitor, and unlocking puts it back. */
typedef struct monitor {
    value owner;
    uint64_t saved_depth;
} monitor;

/* One copy of a function's coverage counters: the interpreter's, a compiled version's, or that of
 * one place where it is inlined. */
typedef struct counter_set {
    struct counter_set *next;
    const function *function;
    uint64_t counts[];
} counter_set;

typedef struct function_state {
    const uint8_t *entry; /* compiled code, or a stub that interprets the call */
    int calls;
    counter_set *counters; /* the interpreter's */
} function_state;

typedef struct vm {
    program *program;
    vm_options options;
    vm_events events;
    uint64_t random;
    jmp_buf on_error;
    char error[ERROR_SIZE];
    function_state *functions;
    counter_set *counter_sets;

    /* The collector's roots, besides compiled frames. */
    value *stack, *top;
    monitor *monitors;
    int monitor_count;
    value handles[MAX_HANDLES]; /* objects that deoptimization holds */
    int handle_count;

    frame *frames;
    int frame_count;

    uint8_t *heap, *heap_top, *heap_end;
    uint64_t collections;

    spk_recorder *recorder;
    spk_deopt *deopt;
    struct compiled *compiled;    /* all versions of all functions, newest first */
    struct exit_frame *last_exit; /* where compiled code last called into C */
    const uint8_t *execute_stub, *deoptimize_stub;
    value arguments[MAX_OPERANDS]; /* on their way into or out of compiled code */
    uintptr_t stack_limit;
    uint32_t guards_until_forced;
} vm;

/* ---- vm.c ---- */

vm *create_vm(program *program, vm_options options);
void destroy_vm(vm *vm);

/* Calls `main`. On failure it sets the VM's `error`. */
bool run_vm(vm *vm);

/* Ends the run. */
_Noreturn void vm_fail(vm *vm, const char *format, ...) __attribute__((format(printf, 2, 3)));

uint32_t random_below(uint64_t *state, uint32_t bound);
counter_set *add_counter_set(vm *vm, const function *function);
void print_value(FILE *out, value v);

/* ---- interpreter.c ---- */

/* Pushes a frame whose values start at `base`, at or below the top of the stack. */
void push_frame(vm *vm, function *function, int pc, value *base);

/* Runs until only `frame_count` frames are left, and returns what the last to end returned. */
value interpret(vm *vm, int frame_count);

/* Runs a call or an operation, on the inputs in the VM's `arguments`. */
value execute(vm *vm, instruction *instruction);

/* ---- heap.c ---- */

/* May move every object. The fields are nil. Returns null if the heap is full. */
object *allocate_object(vm *vm, const class_info *type);

/* During a collection: moves the object that `root` holds, if any, and updates `root`. */
void move_root(vm *vm, value *root);

/* ---- coverage.c, stress.c, generate.c ---- */

bool write_coverage(const vm *vm, const char *source_path, const char *directory);
bool run_stress(uint64_t seed, uint64_t count, bool wrong_slot);
void generate_program(FILE *out, uint64_t seed);

#endif
