/* A small runtime for ir/runs.ll, which it loads as a shared library. At the safepoint it finds the
 * site by return address, reads the frames' values and moves an object. */
#include <dlfcn.h>
#include <scopepack/deopt.h>
#include <scopepack/stackmaps.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

enum { RETURN_ADDRESS = 16, REGISTER_COUNT = 17, INNER_METHOD = 2, FIELD = 2, FIELD_VALUE = 4242 };

static const int64_t argument = 1000000007;
static const int32_t small_argument = -123456;
static const double real_argument = 2.5;

static uint64_t code_address;
static uint8_t blob[1024];
static spk_unit unit;
static int64_t old_object[4] = {[FIELD] = FIELD_VALUE};
static int64_t new_object[4];
static int moves;

static void check(bool holds, const char *condition) {
    if (!holds) {
        fprintf(stderr, "does not hold: %s\n", condition);
        exit(1);
    }
}

/* ---- Loading ---- */

/* Follows the convention of runs.ll. The inner frame's first value is a reference. */
static bool describe(void *context, const spk_stackmap_record *record, spk_recorder *recorder) {
    (void)context;
    for (size_t at = 0; at < record->value_count;) {
        uint32_t method = (uint32_t)spk_stackmap_value(record, at++).bits;
        int32_t position = (int32_t)spk_stackmap_value(record, at++).bits;
        uint64_t count = spk_stackmap_value(record, at++).bits;
        spk_begin_frame(recorder, method, position, 0);
        for (uint64_t i = 0; i < count; i++) {
            spk_value value = spk_stackmap_value(record, at++);
            value.type = method == INNER_METHOD && i == 0 ? SPK_REF : value.type;
            spk_add_value(recorder, value);
        }
    }
    return true;
}

static void load_stack_map(const uint8_t *const bounds[2]) {
    spk_stackmap_options options = {.struct_size = sizeof options, .describe = describe};
    spk_stackmaps maps;
    spk_stackmap_function function;
    CHECK(!spk_stackmaps_open(&maps, bounds[0], (size_t)(bounds[1] - bounds[0]), &options, NULL));
    do {
        CHECK(spk_stackmaps_next(&maps, &function));
    } while (function.address != code_address);

    spk_recorder *recorder = spk_recorder_create(NULL);
    size_t size;
    CHECK(spk_stackmaps_record(&maps, recorder, NULL) == SPK_OK);
    CHECK(spk_finish(recorder, &size) == SPK_OK);
    CHECK(spk_copy_blob(recorder, blob, sizeof blob) == SPK_OK);
    CHECK(spk_open(&unit, blob, size) == SPK_OK);
    spk_recorder_destroy(recorder);
}

/* ---- At the safepoint ---- */

static bool hold(void *context, const spk_datum *raw, spk_datum *out) {
    (void)context;
    out->form = SPK_DATUM_HANDLE;
    out->handle = raw->bits;
    return true;
}

static void check_frames(const spk_deopt_result *result) {
    CHECK(result->frame_count == 2 && result->extra[0].bits == 77);
    const spk_deopt_frame *outer = &result->frames[0];
    CHECK(outer->method == 1 && outer->position == 14 && outer->local_count == 7);
    for (int64_t i = 0; i < 7; i++) {
        CHECK((int64_t)outer->locals[i].bits == argument * (2 * i + 1));
    }

    const spk_deopt_frame *inner = &result->frames[1];
    const spk_datum *locals = inner->locals;
    const int64_t pair[] = {argument * 3, argument * 5};
    double real;
    memcpy(&real, &locals[2].bits, sizeof real);
    CHECK(inner->method == INNER_METHOD && inner->position == -1 && inner->local_count == 7);
    CHECK(locals[0].form == SPK_DATUM_HANDLE && locals[0].handle == (uintptr_t)old_object);
    CHECK((int64_t)locals[1].bits == small_argument);
    CHECK(real == real_argument);
    CHECK(locals[3].width == sizeof pair && memcmp(locals[3].bytes, pair, sizeof pair) == 0);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the value is an alloca's address */
    CHECK(*(const int64_t *)(uintptr_t)locals[4].bits == argument);
    CHECK((int64_t)locals[5].bits == -5 && locals[6].bits == UINT64_C(0x0123456789abcdef));
}

static void move_object(void *context, void *address, uint8_t type) {
    (void)context;
    int64_t **reference = address;
    CHECK(type == SPK_REF && *reference == old_object);
    memcpy(new_object, old_object, sizeof new_object);
    memset(old_object, 0, sizeof old_object);
    *reference = new_object;
    moves++;
}

/* Tells the script where llc put the outer frame's values and the roots. */
static void print_places(uint32_t site) {
    spk_frame frames[2];
    spk_read_frames(&unit, site, frames, 2);
    unsigned kinds = 0;
    for (uint32_t i = 0; i < frames[1].local_count; i++) {
        kinds |= 1U << spk_read_value(&unit, &frames[1].values, i).kind;
    }
    spk_root root;
    CHECK(spk_read_roots(&unit, site, &(uint64_t){0}, &root, 1) == 1);
    printf("values in%s%s, derived root in %s\n", kinds & 1U << SPK_REG ? " registers" : "",
           kinds & 1U << SPK_MEM ? " slots" : "",
           root.place.kind == SPK_REG ? "a register" : "a slot");
}

static void on_safepoint(uint64_t *saved) {
    static const int preserved[] = {3, 6, 7, 12, 13, 14, 15};
    spk_register registers[REGISTER_COUNT] = {{0}};
    for (size_t i = 0; i < sizeof preserved / sizeof *preserved; i++) {
        registers[preserved[i]] = (spk_register){.data = &saved[preserved[i]], .size = 8};
    }
    spk_machine machine = {
        .struct_size = sizeof machine, .registers = registers, .register_count = REGISTER_COUNT};
    uint32_t site = spk_find_site(&unit, (uint32_t)(saved[RETURN_ADDRESS] - code_address));
    CHECK(site != SPK_NO_SITE);
    print_places(site);

    spk_error error = {0};
    spk_deopt *deopt =
        spk_deopt_create(&(spk_host){.struct_size = sizeof(spk_host), .hold = hold}, NULL);
    check(spk_deopt_run(deopt, &unit, site, &machine, &error) == SPK_OK, error.message);
    check_frames(spk_deopt_result_of(deopt));
    spk_deopt_destroy(deopt);

    spk_root_visitor visitor = {.struct_size = sizeof visitor, .visit = move_object};
    check(spk_visit_roots(&unit, site, &machine, &visitor, &error) == SPK_OK, error.message);
}

static void *find_symbol(void *library, const char *name) {
    void *symbol = library ? dlsym(library, name) : NULL;
    check(symbol != NULL, name);
    return symbol;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    void *library = dlopen(argv[1], RTLD_NOW);
    void *code = find_symbol(library, "compiled");
    code_address = (uintptr_t)code;
    load_stack_map(find_symbol(library, "section_bounds"));
    *(void (**)(uint64_t *))find_symbol(library, "on_safepoint") = on_safepoint;

    int64_t (*compiled)(int64_t *, int64_t, int32_t, double, int64_t **);
    memcpy(&compiled, &code, sizeof compiled);
    int64_t *seen = NULL;
    CHECK(compiled(old_object, argument, small_argument, real_argument, &seen) == FIELD_VALUE);
    CHECK(seen == new_object && moves == 1);
    return 0;
}
