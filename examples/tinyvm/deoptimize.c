/* From a failed guard back to the interpreter, through spk_deopt. */
#include "compiled.h"

enum { MAX_GUARDS_UNTIL_FORCED = 60, FORCED_RECOMPILE_ODDS = 16 };

/* ---- The host's callbacks ---- */

/* A handle is an index into the VM's `handles`, which the collector keeps up to date. */
static bool new_handle(vm *vm, value held, spk_handle *out) {
    if (vm->handle_count == MAX_HANDLES) {
        return false;
    }
    *out = (spk_handle)vm->handle_count;
    vm->handles[vm->handle_count++] = held;
    return true;
}

static void release_handle(void *context, spk_handle handle) {
    vm *vm = context;
    vm->handle_count = (int)handle; /* they come back newest first */
}

/* Good only until the next allocation. */
value datum_to_value(const vm *vm, const spk_datum *datum) {
    if (datum->form == SPK_DATUM_HANDLE) {
        return vm->handles[datum->handle];
    }
    return datum->type == SPK_I32 ? from_integer((int64_t)datum->bits) : datum->bits;
}

static bool decode_tagged(void *context, const spk_datum *raw, spk_datum *out) {
    vm *vm = context;
    if (!is_object(raw->bits)) {
        out->bits = raw->bits;
        return true;
    }
    out->form = SPK_DATUM_HANDLE;
    return new_handle(vm, raw->bits, &out->handle);
}

/* Our only literals are classes. */
static bool look_up_class(void *context, uint8_t type, uint32_t index, spk_datum *out) {
    const vm *vm = context;
    (void)type;
    out->bits = (uintptr_t)vm->program->classes[index];
    return true;
}

static bool allocate(void *context, const spk_datum *object_class, uint32_t tag, size_t field_count,
                     spk_handle *out) {
    vm *vm = context;
    (void)tag, (void)field_count;
    uint64_t collections = vm->collections;
    object *made = allocate_object(vm, (const class_info *)object_class->bits);
    vm->events.collections_in_deopt += vm->collections - collections;
    vm->events.objects_built++;
    return made && new_handle(vm, (value)made, out);
}

static bool set_field(void *context, spk_handle owner, size_t field, const spk_datum *datum) {
    const vm *vm = context;
    to_object(vm->handles[owner])->fields[field] = datum_to_value(vm, datum);
    return true;
}

/* Does what the compiled code would have done, had it taken the lock. */
static bool relock(void *context, const spk_datum *owner, uint64_t lock_address) {
    vm *vm = context;
    *(uint64_t *)lock_address = to_object(datum_to_value(vm, owner))->lock_depth++;
    vm->events.locks_retaken++;
    return true;
}

spk_deopt *create_deopt(vm *vm) {
    spk_host host = {
        .struct_size = sizeof host,
        .context = vm,
        .decode = decode_tagged,
        .literal = look_up_class,
        .allocate = allocate,
        .set_field = set_field,
        .lock = relock,
        .release = release_handle,
    };
    return spk_deopt_create(&host, NULL);
}

/* ---- Resuming ---- */

static void push_rebuilt_frame(vm *vm, const spk_deopt_frame *rebuilt) {
    push_frame(vm, vm->program->functions[rebuilt->method], rebuilt->position, vm->top);
    for (uint32_t i = 0; i < rebuilt->local_count; i++) {
        *vm->top++ = datum_to_value(vm, &rebuilt->locals[i]);
    }
    for (uint32_t i = 0; i < rebuilt->stack_count; i++) {
        *vm->top++ = datum_to_value(vm, &rebuilt->stack[i]);
    }
    for (uint32_t i = 0; i < rebuilt->monitor_count; i++) {
        const spk_deopt_monitor *held = &rebuilt->monitors[i];
        vm->monitors[vm->monitor_count++] =
            (monitor){datum_to_value(vm, &held->owner), *(const uint64_t *)held->lock_address};
    }
}

void arm_forced_guard(vm *vm) {
    vm->guards_until_forced = 1 + random_below(&vm->random, MAX_GUARDS_UNTIL_FORCED);
}

/* Has the function compiled again when it is next hot, without the guess that went wrong. */
static void learn_from_failure(vm *vm, const stopped_frame *failed) {
    if (vm->guards_until_forced == 0) {
        arm_forced_guard(vm);
        if (random_below(&vm->random, FORCED_RECOMPILE_ODDS) != 0) {
            return;
        }
    }
    if (spk_site_flags(&failed->compiled->unit, failed->site) == SITE_STACK) {
        return;
    }
    const frame *innermost = &vm->frames[vm->frame_count - 1];
    innermost->function->code[innermost->pc].guard_failed = true;
    function_state *state = &vm->functions[failed->compiled->function->index];
    if (state->entry == failed->compiled->entry) {
        state->entry = vm->execute_stub;
        state->calls = 0;
    }
}

value deoptimize(vm *vm, exit_frame *exit) {
    stopped_frame failed;
    spk_error error;
    open_exiting_frame(vm, exit, &failed);
    if (spk_deopt_run(vm->deopt, &failed.compiled->unit, failed.site, &failed.machine, &error) !=
        SPK_OK) {
        vm_fail(vm, "deoptimization failed: %s", error.message);
    }
    const spk_deopt_result *result = spk_deopt_result_of(vm->deopt);
    trace_deoptimized(vm, &failed, result);
    vm->events.deopts++;
    vm->events.inlined_frames += result->frame_count - 1;

    int outer_frames = vm->frame_count;
    for (size_t i = 0; i < result->frame_count; i++) {
        push_rebuilt_frame(vm, &result->frames[i]);
    }
    spk_deopt_clear(vm->deopt); /* the interpreter's stack holds the objects now */
    learn_from_failure(vm, &failed);

    /* The innermost frame runs the guarded instruction again. The compiled frame stays below us,
     * and will return what the outermost frame does. */
    return interpret(vm, outer_frames);
}
