/* One recorded site, a machine frame for it, and a host that watches all that it is asked to do.
 * Criterion runs each test in a process of its own, so they are globals. */
#ifndef SPK_TESTS_DEOPT_FIXTURE_H
#define SPK_TESTS_DEOPT_FIXTURE_H

#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/deopt.h>
#include <scopepack/recorder.h>

void set_up(void);
void tear_down(void); /* fails the test if a handle or memory has leaked */

/* ---- The site, which is open at the start of a test ---- */

extern spk_recorder *recorder;
extern spk_unit unit;
extern uint8_t *blob;
extern size_t blob_size;

#define VALUES(...)                                                                                \
    spk_add_values(recorder, (spk_value[]){__VA_ARGS__},                                           \
                   sizeof((spk_value[]){__VA_ARGS__}) / sizeof(spk_value))
#define FRAME(...) (spk_begin_frame(recorder, 1, 0, 0), VALUES(__VA_ARGS__))
#define NODE(op, tag, ...) (spk_begin_node(recorder, op, tag), VALUES(__VA_ARGS__))
#define OBJECT(tag, ...) NODE(SPK_OP_OBJECT, tag, INT(0), __VA_ARGS__)
#define KEYED(tag, ...) NODE(SPK_OP_KEYED_OBJECT, tag, INT(0), __VA_ARGS__)
#define TYPED(type, ...) NODE(SPK_OP_TYPED_PIECES, type, __VA_ARGS__)
#define SELECT(...) NODE(SPK_OP_SELECT, 0, __VA_ARGS__)
#define PIECES(...) NODE(SPK_OP_PIECES, 0, __VA_ARGS__)
#define SUM(tag, ...) NODE(SPK_FIRST_HOST_OP, tag, __VA_ARGS__)
#define INT(n) spk_const(SPK_I32, (uint64_t)(int64_t)(n))
#define REF(n) spk_node_ref(n)

/* Ends the site and opens `unit`, unless that has been done. */
void finish_site(void);

/* Throws the site away, and opens another. */
void begin_site_again(void);

/* Needs every callback, and makes every array of an spk_deopt grow more than once. */
void record_everything(void);

/* ---- The machine ---- */

enum { STACK_WORDS = 64, REGISTERS = 8, UNSAVED_REGISTER = 7 };

extern spk_machine machine; /* bounded to `stack`, whose start is the frame's base */
extern uint64_t stack[STACK_WORDS];
extern uint64_t saved[REGISTERS];
extern spk_register registers[REGISTERS];
extern spk_type_info types[256];

/* ---- The host ---- */

enum { MAX_OBJECTS = 70000, MAX_FIELDS = 4, NO_OBJECT = -1, BOX = SPK_FIRST_HOST_TYPE };

typedef struct field {
    uint8_t form;
    uint64_t bits; /* for a handle, its object's number */
} field;

typedef struct object {
    uint32_t tag;
    field object_class;
    size_t field_count, fields_set;
    field keys[MAX_FIELDS], fields[MAX_FIELDS];
} object;

/* Every callback but `hold` and `decode` moves every object, and tells no frame of it. A raw
 * pointer from before a move fails the test.
 *
 * A literal of type `ref` is the object with its number, and any other is 1000 + its number. A
 * marker is 2000 + its number. A host op adds up its args, an object counting as its tag. A BOX is
 * an integer if it is odd, and otherwise a pointer. */
typedef struct test_vm {
    object objects[MAX_OBJECTS];
    int object_count;
    uint64_t heap_base;
    size_t live_handles;
    size_t calls, fail_at; /* the call that fails, from 1 */
    spk_callback failed;
    char log[1024]; /* "new:TAG set:TAG.FIELD sum:TAG lock:TAG ", as far as it fits */
    uint64_t last_lock_address;
    void (*on_replay)(uint32_t tag, const spk_datum *args, size_t count);
    void (*after_move)(uint64_t distance);
    void (*on_call)(spk_callback callback); /* first in every callback but `release` */
    void (*on_release)(void);               /* last in that */
} test_vm;

extern test_vm vm;
extern spk_host host; /* may be changed until the first run */
extern test_heap heap;
extern spk_deopt *deopt;
extern spk_error error;
extern const spk_deopt_result *result;

/* Adds an object that exists before the run, and returns its address of the moment. */
uint64_t add_object(uint32_t tag);
uint64_t address_of(int number);
uint32_t compress(uint64_t pointer);

/* The object's number, or NO_OBJECT for null. The datum must be a live handle. */
int number_of(const spk_datum *datum);
const object *object_of(const spk_datum *datum);

spk_status run(void);

/* Runs, expects success, and returns the outermost frame's locals. */
const spk_datum *run_for_locals(void);

/* Checks `status`, and that `error` has it and holds the words. */
void expect_failure(spk_status actual, spk_status expected, const char *words);
void expect_bits(const spk_datum *datum, uint64_t bits);

#endif
