/* From a failed guard back to the interpreter. An spk_exit writes the site's values straight to the
 * interpreter's stack. */
#include "compiled.h"

enum { MAX_GUARDS_UNTIL_FORCED = 60, FORCED_RECOMPILE_ODDS = 16 };

/* ---- The host's callbacks, which only a site with a removed object needs ---- */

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
static value datum_to_value(void *context, const spk_datum *datum) {
    const vm *vm = context;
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
    vm *vm = context;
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

spk_exit *create_exits(vm *vm) {
    static const spk_slot_rule rules[256] = {[SPK_I32] = {.shift = 1, .tag = 1}}; /* 2n + 1 */
    spk_host host = {
        .struct_size = sizeof host,
        .context = vm,
        .decode = decode_tagged,
        .allocate = allocate,
        .set_field = set_field,
        .lock = relock,
        .release = release_handle,
    };
    spk_exit_options options = {
        .struct_size = sizeof options,
        .cache_size = CACHE_BYTES,
        .types = value_types,
        .rules = rules,
        .host = &host,
        .slot_of = datum_to_value,
    };
    return spk_exit_create(&options, vm->options.allocator);
}

/* ---- Resuming ---- */

/* The values are in place already. Each monitor follows them, as its owner and its
 * lock's address. */
static void push_restored_frames(vm *vm, value *slots, const spk_exit_result *restored) {
    for (uint32_t i = 0; i < restored->frame_count; i++) {
        const spk_exit_frame *next = &restored->frames[i];
        push_frame(vm, vm->program->functions[next->method], next->position,
                   slots + next->first_slot);
    }
    for (uint32_t i = restored->first_monitor; i < restored->slot_count; i += 2) {
        vm->monitors[vm->monitor_count++] = (monitor){slots[i], *(const uint64_t *)slots[i + 1]};
    }
    vm->top = slots + restored->first_extra;
}

void arm_forced_guard(vm *vm) {
    vm->guards_until_forced = 1 + random_below(&vm->random, MAX_GUARDS_UNTIL_FORCED);
}

/* Has the function compiled again when it is next hot, without the guess that went wrong. */
static void learn_from_failure(vm *vm, const compiled *failed, site_kind guard) {
    if (vm->guards_until_forced == 0) {
        arm_forced_guard(vm);
        if (random_below(&vm->random, FORCED_RECOMPILE_ODDS) != 0) {
            return;
        }
    }
    if (guard == SITE_STACK) {
        return;
    }
    const frame *innermost = &vm->frames[vm->frame_count - 1];
    innermost->function->code[innermost->pc].guard_failed = true;
    function_state *state = &vm->functions[failed->function->index];
    if (state->entry == failed->entry) {
        state->entry = runtime_stub;
        state->calls = 0;
    }
}

value deoptimize(vm *vm) {
    const spk_walk_frame *failed = find_frame(vm, spk_walk_next);
    const compiled *code = failed->code->host;
    spk_walk_end(vm->walker, NULL); /* the frame's machine stays valid */

    spk_exit_target target = {.slots = vm->top, .capacity = MAX_EXIT_SLOTS};
    check(vm, spk_exit_at_site(vm->exits, &code->unit, failed->site, failed->machine, &target,
                               &vm->failure));
    trace_deoptimized(vm, code, &target);
    vm->events.deopts++;
    vm->events.direct_exits += target.result->direct;
    vm->events.general_exits += !target.result->direct;
    vm->events.inlined_frames += target.result->frame_count - 1;

    int outer_frames = vm->frame_count;
    push_restored_frames(vm, target.slots, target.result);
    learn_from_failure(vm, code, (site_kind)target.result->flags);

    /* The innermost frame runs the guarded instruction again. The compiled frame stays below us,
     * and will return what the outermost frame does. */
    return interpret(vm, outer_frames);
}
