/* Executable memory: compiled functions with their blobs, and the stubs that lead back into C. */
#include "compiled.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static compiled *map_code(vm *vm, const assembler *code, size_t blob_size) {
    uint8_t *memory = mmap(NULL, code->size + blob_size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        vm_fail(vm, "no memory for compiled code");
    }
    compiled *made = allocate_or_exit(1, sizeof *made);
    made->code = memcpy(memory, code->bytes, code->size);
    made->code_size = code->size;
    made->blob_size = blob_size;
    made->next = vm->compiled;
    vm->compiled = made;
    return made;
}

static void make_executable(vm *vm, const compiled *code) {
    if (mprotect(code->code, code->code_size + code->blob_size, PROT_READ | PROT_EXEC) != 0) {
        vm_fail(vm, "the system does not let compiled code run");
    }
}

compiled *install_code(vm *vm, function *function, const assembler *code, uint32_t entry) {
    /* The recorder's first error latches, so this is the only check that recording needs. */
    size_t blob_size;
    spk_set_code_size(vm->recorder, code->size);
    if (spk_finish(vm->recorder, &blob_size) != SPK_OK) {
        vm_fail(vm, "recording failed: %s", spk_recorder_error(vm->recorder)->message);
    }
    compiled *made = map_code(vm, code, blob_size);
    made->function = function;
    made->entry = made->code + entry;

    /* A blob needs no alignment, and is never written again. */
    uint8_t *blob = made->code + made->code_size;
    if (spk_copy_blob(vm->recorder, blob, blob_size) != SPK_OK ||
        spk_open(&made->unit, blob, blob_size) != SPK_OK) {
        vm_fail(vm, "the blob of %s could not be stored", function->name);
    }
    make_executable(vm, made);
    return made;
}

const compiled *find_code(const vm *vm, uintptr_t address) {
    const compiled *code = vm->compiled;
    while (code && address - (uintptr_t)code->code >= code->code_size) {
        code = code->next;
    }
    return code;
}

/* Replaced versions are kept until now, since frames may still be running in them. */
void free_all_code(vm *vm) {
    while (vm->compiled) {
        compiled *code = vm->compiled;
        vm->compiled = code->next;
        munmap(code->code, code->code_size + code->blob_size);
        free(code);
    }
}

/* ---- Stubs ---- */

/* Executes an instruction for compiled code, or with none, deoptimizes. */
static value leave_compiled_code(instruction *instruction, exit_frame *exit, vm *vm) {
    exit->previous = vm->last_exit;
    vm->last_exit = exit;
    value result = instruction ? execute(vm, instruction) : deoptimize(vm, exit);
    vm->last_exit = exit->previous;
    return result;
}

void install_stubs(vm *vm) {
    assembler a = {0};
    x86_set(&a, RDI, 0); /* the deoptimize stub: no instruction */

    uint32_t execute_stub = a.size; /* its instruction is in RDI */
    x86_on(&a, X86_PUSH, in(RBP));  /* pushes an exit_frame, from its end */
    for (int i = VALUE_REGISTER_COUNT; i-- > 0;) {
        x86_on(&a, X86_PUSH, in(value_registers[i]));
    }
    x86_on(&a, X86_PUSH, in(RAX));
    x86(&a, X86_LOAD, RSI, in(RSP));
    x86_set(&a, RDX, (uintptr_t)vm);
    x86_set(&a, RAX, (uintptr_t)leave_compiled_code);
    x86_on(&a, X86_CALL, in(RAX));
    x86_on(&a, X86_POP, in(RCX));
    for (int i = 0; i < VALUE_REGISTER_COUNT; i++) { /* the collector may have changed them */
        x86_on(&a, X86_POP, in(value_registers[i]));
    }
    x86_on(&a, X86_POP, in(RBP));
    x86_return(&a);

    compiled *stubs = map_code(vm, &a, 0);
    free(a.bytes);
    make_executable(vm, stubs);
    vm->deoptimize_stub = stubs->code;
    vm->execute_stub = stubs->code + execute_stub;
}
