#include "fixture.h"

#include <stdlib.h>
#include <string.h>

enum { OBJECT_SIZE = 8, HEAP_STEP = 1 << 20, COMPRESSION_SHIFT = 3, MAX_HANDLES = 2 * MAX_OBJECTS };

spk_recorder *recorder;
spk_unit unit;
uint8_t *blob;
size_t blob_size;
spk_machine machine;
uint64_t stack[STACK_WORDS];
uint64_t saved[REGISTERS];
spk_register registers[REGISTERS];
spk_type_info types[256];
test_vm vm;
spk_host host;
test_heap heap;
spk_deopt *deopt;
spk_error error;
const spk_deopt_result *result;

static int handles[MAX_HANDLES];

/* ---- The host's heap ---- */

uint64_t add_object(uint32_t tag) {
    cr_assert_lt(vm.object_count, MAX_OBJECTS);
    vm.objects[vm.object_count] = (object){.tag = tag};
    return address_of(vm.object_count++);
}

uint64_t address_of(int number) {
    return number == NO_OBJECT ? 0 : vm.heap_base + (uint64_t)number * OBJECT_SIZE;
}

uint32_t compress(uint64_t pointer) {
    return (uint32_t)(pointer >> COMPRESSION_SHIFT);
}

static spk_handle new_handle(int number) {
    handles[vm.live_handles] = number;
    return vm.live_handles++;
}

static void release(void *context, spk_handle handle) {
    (void)context;
    if (handle != --vm.live_handles) {
        cr_assert_fail("a handle was released twice, or not newest first");
    }
    if (vm.on_release) {
        vm.on_release();
    }
}

static int number_of_handle(spk_handle handle) {
    if (handle >= vm.live_handles) {
        cr_assert_fail("a handle was used after its release");
    }
    return handles[handle];
}

int number_of(const spk_datum *datum) {
    if (datum->form != SPK_DATUM_HANDLE) {
        cr_assert_fail("a datum of form %u is no handle", datum->form);
    }
    return number_of_handle(datum->handle);
}

const object *object_of(const spk_datum *datum) {
    return &vm.objects[number_of(datum)];
}

static field to_field(const spk_datum *datum) {
    return (field){datum->form,
                   datum->form == SPK_DATUM_HANDLE ? (uint64_t)number_of(datum) : datum->bits};
}

/* ---- The callbacks ---- */

static bool enter(spk_callback callback) {
    if (vm.on_call) {
        vm.on_call(callback);
    }
    if (callback != SPK_CALLBACK_HOLD && callback != SPK_CALLBACK_DECODE) {
        vm.heap_base += HEAP_STEP;
        if (vm.after_move) {
            vm.after_move(HEAP_STEP);
        }
    }
    if (++vm.calls == vm.fail_at) {
        vm.failed = callback;
    }
    return vm.calls != vm.fail_at;
}

#define LOG(...) snprintf(vm.log + strlen(vm.log), sizeof vm.log - strlen(vm.log), __VA_ARGS__)

static bool hold_pointer(uint64_t pointer, spk_datum *out) {
    uint64_t number = (pointer - vm.heap_base) / OBJECT_SIZE;
    cr_assert(pointer == 0 || number < (uint64_t)vm.object_count, "a stale pointer was held");
    out->form = SPK_DATUM_HANDLE;
    out->handle = new_handle(pointer ? (int)number : NO_OBJECT);
    return true;
}

static bool hold(void *context, const spk_datum *raw, spk_datum *out) {
    (void)context;
    return enter(SPK_CALLBACK_HOLD) && hold_pointer(raw->bits, out);
}

static bool decode(void *context, const spk_datum *raw, spk_datum *out) {
    (void)context;
    if (!enter(SPK_CALLBACK_DECODE)) {
        return false;
    }
    if (raw->type == BOX && raw->bits & 1) {
        out->bits = raw->bits >> 1;
        return true;
    }
    return hold_pointer(raw->type == BOX ? raw->bits : raw->bits << COMPRESSION_SHIFT, out);
}

static bool literal(void *context, uint8_t type, uint32_t index, spk_datum *out) {
    (void)context;
    out->bits = 1000 + index;
    return enter(SPK_CALLBACK_LITERAL) &&
           (type != SPK_REF || hold_pointer(vm.heap_base + (uint64_t)index * OBJECT_SIZE, out));
}

static bool marker(void *context, uint32_t index, spk_datum *out) {
    (void)context;
    out->bits = 2000 + index;
    return enter(SPK_CALLBACK_MARKER);
}

static bool replay(void *context, uint8_t op, uint32_t tag, const spk_datum *args, size_t count,
                   spk_datum *out) {
    (void)context, (void)op;
    if (!enter(SPK_CALLBACK_REPLAY)) {
        return false;
    }
    LOG("sum:%u ", tag);
    if (vm.on_replay) {
        vm.on_replay(tag, args, count);
    }
    for (size_t i = 0; i < count; i++) {
        out->bits += args[i].form == SPK_DATUM_HANDLE ? object_of(&args[i])->tag : args[i].bits;
    }
    return true;
}

static bool allocate(void *context, const spk_datum *object_class, uint32_t tag, size_t field_count,
                     spk_handle *out) {
    (void)context;
    if (!enter(SPK_CALLBACK_ALLOCATE)) {
        return false;
    }
    LOG("new:%u ", tag);
    *out = new_handle(vm.object_count);
    add_object(tag);
    vm.objects[vm.object_count - 1].object_class = to_field(object_class);
    vm.objects[vm.object_count - 1].field_count = field_count;
    return true;
}

static bool set_field(void *context, spk_handle handle, size_t index, const spk_datum *value) {
    (void)context;
    if (!enter(SPK_CALLBACK_SET_FIELD)) {
        return false;
    }
    object *owner = &vm.objects[number_of_handle(handle)];
    LOG("set:%u.%zu ", owner->tag, index);
    if (index != owner->fields_set++ || index >= owner->field_count || index >= MAX_FIELDS) {
        cr_assert_fail("field %zu was set out of order", index);
    }
    owner->fields[index] = to_field(value);
    return true;
}

static bool set_keyed(void *context, spk_handle handle, uint32_t tag, const spk_datum *key,
                      const spk_datum *value) {
    (void)context;
    if (!enter(SPK_CALLBACK_SET_KEYED)) {
        return false;
    }
    object *owner = &vm.objects[number_of_handle(handle)];
    size_t index = owner->fields_set++;
    cr_assert(tag == owner->tag && index < owner->field_count && index < MAX_FIELDS);
    owner->keys[index] = to_field(key);
    owner->fields[index] = to_field(value);
    return true;
}

static bool lock(void *context, const spk_datum *owner, uint64_t lock_address) {
    (void)context;
    if (!enter(SPK_CALLBACK_LOCK)) {
        return false;
    }
    LOG("lock:%u ", object_of(owner)->tag);
    vm.last_lock_address = lock_address;
    return true;
}

/* ---- The fixture ---- */

void begin_site_again(void) {
    spk_deopt_clear(deopt);
    free(blob);
    blob = NULL;
    vm.log[0] = 0;
    spk_recorder_reset(recorder);
    spk_begin_site(recorder, 0, 0);
}

void set_up(void) {
    recorder = spk_recorder_create(NULL);
    begin_site_again();
    for (int i = 0; i < UNSAVED_REGISTER; i++) {
        registers[i] = (spk_register){.data = &saved[i], .size = sizeof saved[i]};
    }
    types[BOX] = (spk_type_info){8, SPK_CLASS_ENCODED, 0};
    machine = (spk_machine){.struct_size = sizeof machine,
                            .frame_base = (uintptr_t)stack,
                            .registers = registers,
                            .register_count = REGISTERS,
                            .types = types,
                            .memory_start = (uintptr_t)stack,
                            .memory_size = sizeof stack};
    vm.heap_base = HEAP_STEP;
    host = (spk_host){.struct_size = sizeof host,
                      .hold = hold,
                      .decode = decode,
                      .literal = literal,
                      .marker = marker,
                      .replay = replay,
                      .allocate = allocate,
                      .set_field = set_field,
                      .lock = lock,
                      .release = release,
                      .set_keyed = set_keyed};
}

void tear_down(void) {
    spk_deopt_destroy(deopt);
    spk_recorder_destroy(recorder);
    free(blob);
    /* Criterion ignores a failed assertion here, but not a crash. */
    if (vm.live_handles != 0 || heap.live_bytes != 0) {
        abort();
    }
}

void finish_site(void) {
    if (blob) {
        return;
    }
    spk_end_site(recorder);
    cr_assert_eq(spk_finish(recorder, &blob_size), SPK_OK, "%s",
                 spk_recorder_error(recorder)->message);
    blob = malloc(blob_size);
    cr_assert_eq(spk_copy_blob(recorder, blob, blob_size), SPK_OK);
    cr_assert_eq(spk_open(&unit, blob, blob_size), SPK_OK);
}

spk_status run(void) {
    finish_site();
    if (!deopt) {
        spk_allocator allocator = test_allocator(&heap);
        deopt = spk_deopt_create(&host, &allocator);
    }
    spk_status status = spk_deopt_run(deopt, &unit, 0, &machine, &error);
    result = spk_deopt_result_of(deopt);
    return status;
}

const spk_datum *run_for_locals(void) {
    cr_assert_eq(run(), SPK_OK, "%s", error.message);
    cr_assert_gt(result->frame_count, 0);
    return result->frames[0].locals;
}

void expect_failure(spk_status actual, spk_status expected, const char *words) {
    cr_assert_eq(actual, expected, "status %d, not %d with \"%s\"", actual, expected, words);
    cr_assert_eq(error.status, expected);
    cr_assert_not_null(strstr(error.message, words), "\"%s\" lacks \"%s\"", error.message, words);
}

void record_everything(void) {
    add_object(0);
    FRAME(REF(0), REF(3), spk_marker(1), spk_literal(SPK_REF, 0), REF(5), REF(7));
    spk_add_monitor(recorder, REF(0), spk_stack(SPK_WORD, 0), true);
    for (int i = 0; i < 20; i++) {
        FRAME(spk_reg(SPK_REF, 0), spk_stack(SPK_V512, 0), spk_stack(SPK_V512, 8));
        spk_add_monitor(recorder, REF(1), spk_stack(SPK_WORD, 8), i % 10 == 0);
    }
    OBJECT(1, REF(1), spk_reg(SPK_CREF, 0), spk_literal(SPK_I32, 2));
    OBJECT(2, REF(0), REF(2));
    SUM(3, REF(1), spk_marker(2));
    SELECT(REF(4), spk_dead(), REF(6));
    SUM(4, INT(0));
    PIECES(spk_stack(SPK_V512, 0), spk_stack(SPK_V512, 0));
    spk_begin_node(recorder, SPK_FIRST_HOST_OP, 5);
    for (int i = 0; i < 200; i++) {
        VALUES(i % 5 ? INT(i) : spk_literal(SPK_REF, 0));
    }
    KEYED(6, REF(1), REF(8));
    TYPED(BOX, INT(3), INT(0));
    spk_begin_extra(recorder);
    VALUES(spk_reg(BOX, 0));
}

void expect_bits(const spk_datum *datum, uint64_t bits) {
    cr_assert_eq(datum->form, SPK_DATUM_BITS);
    cr_assert_eq(datum->bits, bits, "%llx, not %llx", (unsigned long long)datum->bits,
                 (unsigned long long)bits);
}
