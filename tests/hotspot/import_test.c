/* Sections are spelled in hex. Unless a test says otherwise they are of release 17, where a small
 * integer is one plain byte. */
#include "support/support.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <scopepack/hotspot.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

/* One site at pc 8, whose scope is at offset 1: method 1, position 0, and one list at offset 7. */
#define ROW "08000000 01000000 00000000 00000000"
#define LOCALS "ff 00 01 01 07 00 00 "
#define MONITORS "ff 00 01 01 00 00 07 "
/* Maps of 24 bytes in all, with one for pc 8. */
#define MAP "01000000 18000000 08000000 00000000 "

typedef struct outcome {
    spk_error error;
    uint64_t cut_line;
    test_output units;
} outcome;

static spk_status write_unit(void *context, const spk_unit_info *info, spk_recorder *recorder,
                             spk_error *error) {
    static uint8_t blob[1 << 20];
    size_t size;
    spk_unit unit;
    if (spk_finish(recorder, &size) != SPK_OK) {
        *error = *spk_recorder_error(recorder);
        return error->status;
    }
    cr_assert_eq(spk_copy_blob(recorder, blob, sizeof blob), SPK_OK);
    cr_assert_eq(spk_open(&unit, blob, size), SPK_OK);
    spk_writer writer = test_writer(context);
    return spk_text_write_unit(&unit, info, &writer, NULL, error);
}

static void import_with(outcome *got, const char *text, size_t size,
                        const spk_allocator *allocator) {
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, text, size, NULL, NULL), SPK_OK);
    spk_recorder *recorder = spk_recorder_create(allocator);
    spk_status status = spk_hotspot_read(input, recorder, write_unit, &got->units, &got->cut_line,
                                         allocator, &got->error);
    cr_assert_eq(status, got->error.status);
    spk_recorder_destroy(recorder);
    spk_input_close(input);
}

/* Valid until the next call. Spaces in the sections are dropped. */
static const char *line_of(int release, const char *pcs, const char *scopes, const char *maps) {
    static char line[1 << 20];
    snprintf(line, sizeof line,
             "{\"vm\":\"hotspot\",\"release\":%d,\"code_size\":64,\"frame_size\":16,"
             "\"first_stack_slot\":20,\"methods\":{\"1\":\"A.b\"},\"pcs\":\"%s\",\"scopes\":\"%s\","
             "\"oop_maps\":\"%s\"}\n",
             release, pcs, scopes, maps);
    size_t size = 0;
    for (const char *at = line; *at; at++) {
        line[size] = *at;
        size += *at != ' ';
    }
    line[size] = '\0';
    return line;
}

static void expect_sites(const char *line, const char *sites) {
    outcome got = {0};
    import_with(&got, line, strlen(line), NULL);
    cr_assert_eq(got.error.status, SPK_OK, "%s", got.error.message);
    char *quoted = strdup(sites); /* written with ' for " */
    for (char *at = quoted; (at = strchr(at, '\''));) {
        *at = '"';
    }
    json_t *unit = json_loads(got.units.data, 0, NULL), *expected = json_loads(quoted, 0, NULL);
    cr_expect(json_equal(json_object_get(unit, "sites"), expected), "%s", got.units.data);
    json_decref(unit);
    json_decref(expected);
    free(quoted);
    free(got.units.data);
}

static void expect_refused(const char *text, spk_status status, const char *cause) {
    outcome got = {0};
    import_with(&got, text, strlen(text), NULL);
    cr_expect_eq(got.error.status, status, "%s: %s", cause, got.error.message);
    cr_expect(strstr(got.error.message, cause), "%s: %s", cause, got.error.message);
    cr_expect_eq(got.error.line, 1);
    cr_expect_eq(got.units.size, 0);
    free(got.units.data);
}

Test(hotspot, reads_every_type_of_location) {
    expect_sites(
        line_of(17, ROW, LOCALS "0a 0000 0021 0032 0003 0044 0015 0026 0017 0028 00c901", ""),
        "[{'pc':8,'frames':[{'method':1,'position':0,'locals':[null,['stack','word',4],"
        "['reg','ref',1],['stack','i32',0],['stack','i64',8],['reg','f32',0],"
        "['stack','f64',4],['reg',32,0],['stack','addr',4],['stack','cref',32]]}]}]");
}

Test(hotspot, reads_constants_literals_and_markers) {
    expect_sites(line_of(17, ROW, LOCALS "05 0103 0209 030102 04fcfc0000 08", ""),
                 "[{'pc':8,'frames':[{'method':1,'position':0,'locals':[['const','i32',-2],"
                 "['literal','ref',9],['const','i64',8589934591],"
                 "['const','f64','0x3ffc000000000000'],['marker',0]]}]}]");
}

/* A box, id 9, holds an object, id 4, that points back at it. */
#define NESTED LOCALS "02 07 09 0201 01 05 04 0202 01 0609 0604"

Test(hotspot, numbers_nodes_as_their_definitions_begin) {
    expect_sites(line_of(17, ROW, NESTED, ""),
                 "[{'pc':8,'frames':[{'method':1,'position':0,'locals':[['node',0],['node',1]]}],"
                 "'nodes':[{'op':'object','tag':1,'args':[['literal','ref',1],['node',1]]},"
                 "{'op':'object','args':[['literal','ref',2],['node',0]]}]}]");
}

Test(hotspot, reads_a_select_from_the_pool_of_release_25) {
    expect_sites(
        line_of(25, "08000000 01000000 0a000000 00000000",
                "ff 010202080101 02 0703  02 0a03 0201 0301 02 06 04 00 0302 01", ""),
        "[{'pc':8,'frames':[{'method':1,'position':0,'locals':[['node',0]]}],"
        "'nodes':[{'op':'select','args':[['const','i32',0],['literal','ref',0],['node',1]]},"
        "{'op':'object','tag':2,'args':[['literal','ref',1]]}]}]");
}

Test(hotspot, reads_monitors) {
    expect_sites(line_of(17, ROW, MONITORS "02 41 0012 00 61 0203 01", ""),
                 "[{'pc':8,'frames':[{'method':1,'position':0,'monitors':["
                 "{'owner':['reg','ref',0],'lock':['stack','word',8]},"
                 "{'owner':['literal','ref',3],'lock':['stack','word',12],'eliminated':true}]}]}]");
}

Test(hotspot, keeps_a_map_that_has_no_row_as_a_site_with_no_frames) {
    expect_sites(line_of(17, "", "", MAP "01000000 5a03 0000"),
                 "[{'pc':8,'roots':[['saved',['stack','word',8],['reg','word',3]]]}]");
    expect_sites(line_of(17, "", "", MAP "01000000 0b15 0000"),
                 "[{'pc':8,'roots':[['derived',['reg','ref',2],['stack','ref',4]]]}]");
}

Test(hotspot, names_the_damage_in_a_section) {
    static const struct {
        const char *pcs, *scopes, *maps, *cause;
    } cases[] = {
        {"0", "", "", "two hex digits"},
        {"zz", "", "", "two hex digits"},
        {"08000000", "", "", "16-byte rows"},
        {ROW, "00", "", "does not begin with the byte ff"},
        {ROW "04000000 01000000 00000000 00000000", LOCALS "00", "", "out of order at pc 4"},
        {"ffffffff 01000000 00000000 00000000", LOCALS "00", "", "out of order at pc -1"},
        {ROW, "ff 00 01", "", "past the section's end"},
        {"08000000 01000000 ffffff7f 00000000", LOCALS "00", "", "past the section's end"},
        {ROW, LOCALS "09 0000", "", "a count exceeds"},
        {ROW, LOCALS "01 01 ffffffffff", "", "more than 32 bits"},
        {ROW, LOCALS "01 0a", "", "unknown or misplaced code"},
        {ROW, LOCALS "01 05 01 05 02 0201 00 00", "", "unknown or misplaced code"},
        {ROW, LOCALS "01 000a", "", "unknown type"},
        {ROW, LOCALS "01 00d2ffff7f", "", "register's number"},
        {ROW, LOCALS "01 0603", "", "not defined"},
        {ROW, LOCALS "02 05 01 0201 00 05 01 0201 00", "", "defined twice"},
        {ROW, LOCALS "01 09 01 0100 0601 00", "", "cycle"},
        {ROW, MONITORS "01 41 0012 02", "", "neither 0 nor 1"},
        {"", "", "01000000 19000000", "not the size in its header"},
        {"", "", "01000000 08000000", "too short"},
        {"", "", "02000000 18000000 08000000 00000000 08000000 00000000", "out of order"},
        {"", "", "01000000 10000000 08000000 00000000", "past the section's end"},
        {"", "", MAP "05000000 00000000", "a count exceeds"},
        {"", "", MAP "01000000 5a15 0000", "pc 8"}, /* a saved register that is no register */
        {"", "", "01000000 19000000 08000000 00000000 01000000 c0ffffffc0", "out of range"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        expect_refused(line_of(17, cases[i].pcs, cases[i].scopes, cases[i].maps),
                       SPK_ERROR_BAD_INPUT, cases[i].cause);
    }
    expect_refused(line_of(21, ROW, LOCALS "00", ""), SPK_ERROR_BAD_INPUT, "zero byte");
    expect_refused(line_of(17, ROW, "ff 01 01 01 00 00 00", ""), SPK_ERROR_LIMIT, "cycle");
}

Test(hotspot, names_what_is_wrong_with_a_line) {
#define START "{\"vm\":\"hotspot\",\"release\":17"
    expect_refused(line_of(11, "", "", ""), SPK_ERROR_UNSUPPORTED, "release 11");
    expect_refused("{\"vm\":\"art\"}", SPK_ERROR_UNSUPPORTED, "\"art\"");
    expect_refused("[]", SPK_ERROR_BAD_INPUT, "\"vm\" is missing");
    expect_refused("{\"vm\":\"hotspot\"}", SPK_ERROR_BAD_INPUT, "\"release\"");
    expect_refused(START "}", SPK_ERROR_BAD_INPUT, "\"code_size\" is missing");
    expect_refused(START ",\"code_size\":-1}", SPK_ERROR_BAD_INPUT, "code_size: -1");
    expect_refused(START ",\"release\":21}\n", SPK_ERROR_BAD_INPUT, "duplicate");
    expect_refused(START ",\"methods\":{\"01\":\"a\"}}", SPK_ERROR_BAD_INPUT, "\"01\"");
    expect_refused(START ",\"methods\":[]}", SPK_ERROR_BAD_INPUT, "methods");
    expect_refused(START ",\"name\":3}", SPK_ERROR_BAD_INPUT, "name");
    expect_refused(START "\n", SPK_ERROR_BAD_INPUT, "bad JSON");
    expect_refused(START "}x", SPK_ERROR_BAD_INPUT, "bad JSON");
    expect_refused("{oops, and more", SPK_ERROR_BAD_INPUT, "bad JSON");
}

static char *repeat(char *out, const char *text, size_t count) {
    while (count--) {
        out = stpcpy(out, text);
    }
    return out;
}

Test(hotspot, follows_objects_nested_deeper_than_a_stack_would_allow) {
    enum { DEPTH = 60000 };
    static char scopes[DEPTH * 16];
    char *end = stpcpy(scopes, LOCALS "01");
    for (unsigned i = 0; i < DEPTH; i++) {
        end += sprintf(end, "05%02x%02x%02x0801", 192 + i % 64, 192 + i / 64 % 64, i / 4096);
    }
    stpcpy(end, "08");
    const char *line = line_of(17, ROW, scopes, "");
    outcome got = {0};
    import_with(&got, line, strlen(line), NULL);
    cr_assert_eq(got.error.status, SPK_OK, "%s", got.error.message);
    cr_expect(strstr(got.units.data, "[\"node\",59999]"));
    free(got.units.data);
}

Test(hotspot, refuses_a_short_line_that_stands_for_a_vast_site) {
    static char scopes[1 << 18];
    /* Six frames, each with the list at offset 37 as its locals and its stack. */
    char *end = stpcpy(scopes, "ff 070101252500 0d0101252500 130101252500 190101252500 "
                               "1f0101252500 000101252500 c0c015");
    repeat(end, "08", 192 + 192 * 64 + 0x15 * 4096);
    expect_refused(line_of(17, ROW, scopes, ""), SPK_ERROR_LIMIT, "1,048,576");
}

Test(hotspot, leaves_out_a_last_line_cut_at_any_byte) {
    char text[1024];
    const char *line = line_of(17, ROW, NESTED, "");
    size_t first = strlen(line);
    size_t size = (size_t)snprintf(text, sizeof text, "%s{\"name\":\"\\ud835\\udc00\xc3\xa9\",%s",
                                   line, line + 1);
    for (size_t cut = first; cut <= size; cut++) {
        outcome got = {0};
        import_with(&got, text, cut, NULL);
        bool whole = cut >= size - 1;
        cr_assert_eq(got.error.status, SPK_OK, "at %zu: %s", cut - first, got.error.message);
        cr_assert_eq(got.cut_line, cut == first || whole ? 0 : 2);
        cr_assert_eq(strchr(got.units.data, '\n')[1] != '\0', whole);
        free(got.units.data);
    }
}

Test(hotspot, refuses_a_cut_line_for_a_caller_who_cannot_be_warned) {
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, "{\"vm", 4, NULL, NULL), SPK_OK);
    cr_expect_eq(spk_hotspot_read(input, NULL, write_unit, NULL, NULL, NULL, NULL),
                 SPK_ERROR_BAD_INPUT);
    spk_input_close(input);
}

static const char *line_with_everything(void) {
    return line_of(17, ROW, "ff 00 01 01 0c 00 07  01 41 0609 01  01 07 09 0201 01 0012",
                   MAP "01000000 0b15 0000");
}

Test(hotspot, survives_the_failure_of_each_allocation) {
    const char *line = line_with_everything();
    for (size_t fail_at = 1;; fail_at++) {
        test_heap heap = {.fail_at = fail_at};
        spk_allocator allocator = test_allocator(&heap);
        outcome got = {0};
        import_with(&got, line, strlen(line), &allocator);
        free(got.units.data);
        cr_assert_eq(heap.live_bytes, 0);
        if (heap.allocations < fail_at) {
            cr_assert_eq(got.error.status, SPK_OK, "%s", got.error.message);
            cr_log_info("%zu allocations were failed", fail_at - 1);
            break;
        }
        cr_assert_eq(got.error.status, SPK_ERROR_MEMORY, "%zu: %s", fail_at, got.error.message);
    }
}

Test(hotspot, stops_at_the_line_whose_unit_cannot_be_written) {
    char text[1024];
    repeat(text, line_with_everything(), 3);
    for (size_t fail_at = 1; fail_at <= 3; fail_at++) {
        outcome got = {.units.fail_at = fail_at};
        import_with(&got, text, strlen(text), NULL);
        cr_expect_eq(got.error.status, SPK_ERROR_IO);
        cr_expect_eq(got.error.line, fail_at);
        cr_expect_eq(got.units.writes, fail_at);
        free(got.units.data);
    }
}

/* As line_of, after more keys. */
static const char *with_keys(const char *keys, const char *line) {
    static char longer[1024];
    snprintf(longer, sizeof longer, "{%s,%s", keys, line + 1);
    return longer;
}

Test(hotspot, a_build_of_21_may_say_that_its_objects_are_as_in_25) {
    const char *line = line_of(21, ROW, "ff 010202080101 02 06 04 00 0302 01", "");
    expect_refused(line, SPK_ERROR_BAD_INPUT, "scopes");
    expect_sites(with_keys("\"objects_say_if_root\":true", line),
                 "[{'pc':8,'frames':[{'method':1,'position':0,'locals':[['node',0]]}],"
                 "'nodes':[{'op':'object','tag':2,'args':[['literal','ref',1]]}]}]");
    expect_refused(with_keys("\"objects_say_if_root\":1", line), SPK_ERROR_BAD_INPUT, "true or");
}

typedef struct origin {
    spk_unit_info info;
    uint32_t line;
    spk_describes describes;
} origin;

static spk_status keep_origin(void *context, const spk_unit_info *info, spk_recorder *recorder,
                              spk_error *error) {
    uint8_t blob[256];
    size_t size;
    spk_unit unit;
    (void)error;
    cr_assert(!spk_finish(recorder, &size) && !spk_copy_blob(recorder, blob, sizeof blob) &&
              !spk_open(&unit, blob, size));
    *(origin *)context =
        (origin){*info, spk_source_line(spk_find_source(info, 1), 5), spk_unit_describes(&unit)};
    return SPK_OK;
}

static spk_status read_origin(const char *keys, origin *got, const spk_allocator *allocator) {
    const char *line = with_keys(keys, line_of(17, "", "", ""));
    spk_input *input;
    cr_assert_eq(spk_input_open_memory(&input, line, strlen(line), NULL, NULL), SPK_OK);
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_status status = spk_hotspot_read(input, recorder, keep_origin, got, NULL, allocator, NULL);
    spk_recorder_destroy(recorder);
    spk_input_close(input);
    return status;
}

Test(hotspot, keeps_where_a_unit_came_from) {
    const char *keys = "\"tier\":4,\"compile_id\":77,\"describes\":\"safepoints\",\"sources\":"
                       "{\"2\":{\"lines\":[[0,1]]},\"1\":{\"lines\":[[0,10],[4,11],[9,12]]}}";
    origin got;
    spk_status status = SPK_ERROR_MEMORY;
    for (size_t n = 1; status != SPK_OK; n++) {
        test_heap heap = {.fail_at = n};
        spk_allocator allocator = test_allocator(&heap);
        status = read_origin(keys, &got, &allocator);
        cr_assert_eq(status, heap.allocations < n ? SPK_OK : SPK_ERROR_MEMORY);
        cr_assert_eq(heap.live_bytes, 0);
    }
    cr_assert(got.info.tier == 4 && got.info.compile_id == 77 && got.line == 11);
    cr_assert(got.describes == SPK_DESCRIBES_SAFEPOINTS && got.info.present & SPK_HAS_NATIVE_SIZE);
    cr_assert_eq(read_origin("\"stub\":true", &got, NULL), SPK_OK);
    cr_assert(got.info.is_stub && !got.info.present && got.describes == SPK_DESCRIBES_UNSTATED);
    static const char *const bad[] = {"\"describes\":\"some\"",
                                      "\"stub\":1",
                                      "\"sources\":[]",
                                      "\"sources\":{\"x\":{}}",
                                      "\"sources\":{\"1\":{\"lines\":[[4,1],[3,2]]}}",
                                      "\"sources\":{\"1\":{\"lines\":[4]}}"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        cr_assert_eq(read_origin(bad[i], &got, NULL), SPK_ERROR_BAD_INPUT, "%s", bad[i]);
    }
}

static jmp_buf back;

static spk_status leave(void *context, const spk_unit_info *info, spk_recorder *recorder,
                        spk_error *error) {
    (void)context, (void)info, (void)recorder, (void)error;
    longjmp(back, 1);
}

Test(hotspot, closing_the_input_frees_what_a_read_held_when_its_callback_left) {
    static test_heap heap;
    static spk_input *input;
    static spk_recorder *recorder;
    static char text[4096];
    snprintf(text, sizeof text, "%s{\"methods\":{\"1\":\"f\"},\"sites\":[]}\n",
             line_with_everything());
    spk_allocator allocator = test_allocator(&heap);
    recorder = spk_recorder_create(NULL);
    cr_assert_eq(spk_input_open_memory(&input, text, strlen(text), &allocator, NULL), SPK_OK);
    if (!setjmp(back)) {
        spk_hotspot_read(input, recorder, leave, NULL, NULL, &allocator, NULL);
        cr_assert_fail("the callback did not leave");
    }
    if (!setjmp(back)) { /* the input still works, and its next line is a unit's */
        spk_text_read(input, recorder, leave, NULL, &allocator, NULL);
        cr_assert_fail("the callback did not leave");
    }
    cr_assert_eq(spk_hotspot_read(NULL, recorder, leave, NULL, NULL, NULL, NULL), SPK_ERROR_MISUSE);
    spk_input_close(input);
    spk_recorder_destroy(recorder);
    cr_assert_eq(heap.live_bytes, 0);
}
