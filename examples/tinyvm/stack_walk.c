/* The way from compiled code into C, and the walks that start there: to collect, and to throw. */
#include "compiled.h"

const spk_type_info value_types[256] = {[TYPE_TAGGED] = {sizeof(value), SPK_CLASS_ENCODED, 0}};

/* Each run of compiled frames on the machine stack ends in one of these. */
typedef struct runtime_call {
    struct runtime_call *earlier;
    spk_stub_frame *saved;
} runtime_call;

/* The first compiled frame above `sp`, or all zeros if there is none. */
static spk_stack_top top_above(const vm *vm, uintptr_t sp) {
    const runtime_call *call = vm->last_call;
    while (call && (uintptr_t)call->saved < sp) {
        call = call->earlier;
    }
    return call ? spk_stub_top(call->saved, vm->stack_end) : (spk_stack_top){0};
}

static bool step_over_c(void *context, const spk_walk_frame *frame, spk_stack_top *caller) {
    *caller = top_above(context, frame->sp);
    return true;
}

spk_walker *create_walker(vm *vm) {
    spk_walker_options options = {
        .struct_size = sizeof options,
        .cache_size = CACHE_BYTES,
        .types = value_types,
        .register_count = SPK_STUB_REGISTERS,
        .sp_register = SPK_STUB_SP,
        .fp_register = SPK_STUB_FP,
        .saved_fp_offset = SAVED_RBP_OFFSET,
        .context = vm,
        .step_over = step_over_c,
    };
    return spk_walker_create(vm->code_map, &options, vm->options.allocator);
}

void begin_walk(vm *vm) {
    spk_stack_top top = top_above(vm, 0);
    spk_walk_begin(vm->walker, &top);
}

const spk_walk_frame *find_frame(vm *vm, const spk_walk_frame *(*step)(spk_walker *)) {
    begin_walk(vm);
    const spk_walk_frame *frame = step(vm->walker);
    if (!frame) {
        check(vm, spk_walk_end(vm->walker, &vm->failure));
        vm_fail(vm, "the machine stack ends too soon");
    }
    return frame;
}

/* ---- Collecting ---- */

static void visit_root(void *context, void *address, uint8_t type) {
    vm *vm = context;
    (void)type; /* every root is TYPE_TAGGED */
    vm->events.roots_moved += is_object(*(value *)address);
    move_root(vm, address);
}

/* It may run within an exit, which has read all that it needs of the walker's frame by then. */
void move_compiled_roots(vm *vm) {
    spk_root_visitor visitor = {.struct_size = sizeof visitor, .context = vm, .visit = visit_root};
    spk_stack_top top = top_above(vm, 0);
    check(vm, spk_walk_roots(vm->walker, &top, &visitor, &vm->failure));
}

/* ---- Throwing ---- */

/* Only for the counts of --stress. A frame at a guard was finished by the interpreter. */
static void count_unwound(vm *vm) {
    begin_walk(vm);
    for (const spk_walk_frame *frame; (frame = spk_walk_next(vm->walker)) && frame->code;) {
        const spk_unit *unit = &((const compiled *)frame->code->host)->opened;
        if (spk_site_handler(unit, frame->site) != SPK_NO_PC) {
            vm->events.handlers_entered++;
            break;
        }
        if (spk_site_flags(unit, frame->site) == SITE_CALL) {
            vm->events.frames_unwound++;
            vm->events.inlined_frames_unwound += spk_read_chain(unit, frame->site, NULL, 0) - 1;
        }
    }
    check(vm, spk_walk_end(vm->walker, &vm->failure));
}

/* Goes on at the nearest handler. If these frames have none, the walk stops at the interpreter that
 * called them, and that call returns THROWN. */
static void throw_from(vm *vm, const runtime_call *call) {
    count_unwound(vm);
    const spk_walk_frame *frame = find_frame(vm, spk_walk_to_handler);
    vm->last_call = call->earlier;
    check(vm, spk_resume(vm->walker, frame, frame->handler ? frame->handler : frame->address,
                         frame->handler ? vm->exception : THROWN, &vm->failure));
}

/* ---- The stub ---- */

void enter_runtime(spk_stub_frame *saved) {
    vm *vm = (struct vm *)saved->words[SPK_STUB_ARGUMENT];
    instruction *wanted = (instruction *)saved->words[DWARF_RSI];
    runtime_call call = {vm->last_call, saved};
    vm->last_call = &call;
    saved->words[0] = wanted ? execute(vm, wanted) : deoptimize(vm);
    if (saved->words[0] == THROWN) {
        throw_from(vm, &call);
    }
    vm->last_call = call.earlier;
}

SPK_DEFINE_STUB(runtime_stub, enter_runtime);
