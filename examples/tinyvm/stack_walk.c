/* Walks the compiled frames on the machine stack, and finds their roots through their blobs. */
#include "compiled.h"

#include <string.h>

static const spk_type_info types[256] = {[TYPE_TAGGED] = {sizeof(value), SPK_CLASS_ENCODED, 0}};

/* False if the return address is in C. The frame's registers are left to the caller. */
static bool open_frame(vm *vm, const uintptr_t *base, uintptr_t return_address,
                       stopped_frame *frame) {
    frame->compiled = find_code(vm, return_address);
    if (!frame->compiled) {
        return false;
    }
    uint32_t pc = (uint32_t)(return_address - (uintptr_t)frame->compiled->code);
    frame->site = spk_find_site(&frame->compiled->unit, pc);
    frame->machine = (spk_machine){
        .struct_size = sizeof frame->machine,
        .frame_base = (uintptr_t)base,
        .registers = frame->registers,
        .register_count = REGISTER_COUNT,
        .types = types,
        /* A register may have been saved in any frame between the last exit and this one. */
        .memory_start = (uintptr_t)vm->last_exit,
        .memory_size = (uintptr_t)base - (uintptr_t)vm->last_exit,
    };
    return true;
}

void open_exiting_frame(vm *vm, exit_frame *exit, stopped_frame *frame) {
    open_frame(vm, exit->frame_base, exit->return_address, frame);
    memset(frame->registers, 0, sizeof frame->registers);
    for (int i = 0; i < VALUE_REGISTER_COUNT; i++) {
        frame->registers[value_registers[i]] =
            (spk_register){.data = &exit->registers[i], .size = sizeof exit->registers[i]};
    }
}

/* Moves on to the caller's frame. False if the caller is C. */
static bool open_caller(vm *vm, stopped_frame *frame) {
    spk_register callers[REGISTER_COUNT];
    spk_error error;
    memcpy(callers, frame->registers, sizeof callers);
    if (spk_find_caller_registers(&frame->compiled->unit, frame->site, &frame->machine, callers,
                                  REGISTER_COUNT, &error) != SPK_OK) {
        vm_fail(vm, "the stack walk failed: %s", error.message);
    }
    memcpy(frame->registers, callers, sizeof callers);
    const uintptr_t *base = (const uintptr_t *)frame->machine.frame_base;
    return open_frame(vm, (const uintptr_t *)base[0], base[1], frame);
}

static void visit_root(void *context, void *address, uint8_t type) {
    vm *vm = context;
    value *root = address;
    value before = *root;
    (void)type; /* every root is TYPE_TAGGED */
    move_root(vm, root);
    vm->events.roots_moved += *root != before;
}

void move_compiled_roots(vm *vm) {
    spk_root_visitor visitor = {.struct_size = sizeof visitor, .context = vm, .visit = visit_root};
    for (exit_frame *exit = vm->last_exit; exit; exit = exit->previous) {
        stopped_frame frame;
        open_exiting_frame(vm, exit, &frame);
        do {
            spk_error error;
            if (spk_visit_roots(&frame.compiled->unit, frame.site, &frame.machine, &visitor,
                                &error) != SPK_OK) {
                vm_fail(vm, "the roots of a frame were not found: %s", error.message);
            }
        } while (open_caller(vm, &frame));
    }
}
