#include "hotspot/capture.h"

#include "base/error.h"
#include "io/input.h"
#include "text/fields.h"

#include <string.h>

static bool parse_vm(spk_hotspot_method *method, const spk_field *line) {
    const char *vm = json_string_value(spk_member(line, "vm").json);
    json_t *release = spk_member(line, "release").json;
    if (!vm) {
        return spk_field_fail(
            line, SPK_ERROR_BAD_INPUT, "not a capture: the key \"vm\" is missing%s",
            spk_member(line, "sites").json ? "; a file of units is for pack" : "");
    }
    if (strcmp(vm, "hotspot") != 0) {
        return spk_field_fail(line, SPK_ERROR_UNSUPPORTED, "the VM is \"%.40s\", not \"hotspot\"",
                              vm);
    }
    if (!json_is_integer(release)) {
        return spk_field_fail(line, SPK_ERROR_BAD_INPUT, "\"release\" must be an integer");
    }
    method->dialect = spk_hotspot_find_dialect(json_integer_value(release));
    return method->dialect ||
           spk_field_fail(line, SPK_ERROR_UNSUPPORTED,
                          "HotSpot release %lld is not supported, only " SPK_HOTSPOT_RELEASES,
                          (long long)json_integer_value(release));
}

static bool is_present(const spk_field *field) {
    return field->json || spk_field_fail(field->parent, SPK_ERROR_BAD_INPUT,
                                         "the key \"%s\" is missing", field->key);
}

static bool parse_u32(spk_field field, uint32_t *number) {
    return is_present(&field) && spk_field_u32(&field, number);
}

/* The agent writes 0 for a time that has not come. */
static bool parse_optional(spk_field field, uint32_t bit, uint32_t *present, uint64_t *number) {
    bool valid = spk_field_bits(&field, 0, number);
    *present |= valid && *number ? bit : 0;
    return valid;
}

static bool parse_info(spk_hotspot_capture *capture, const spk_field *line) {
    spk_unit_info *info = &capture->method.info;
    spk_field name = spk_member(line, "name");
    *info = (spk_unit_info){.struct_size = sizeof *info,
                            .present = SPK_HAS_NATIVE_SIZE | (name.json ? SPK_HAS_NAME : 0)};
    return spk_field_text(&name, &info->name) &&
           spk_field_methods(spk_member(line, "methods"), &capture->names, capture->allocator,
                             info) &&
           parse_optional(spk_member(line, "code_address"), SPK_HAS_CODE_ADDRESS, &info->present,
                          &info->code_address) &&
           parse_optional(spk_member(line, "load_time"), SPK_HAS_LOAD_TIME, &info->present,
                          &info->load_time) &&
           parse_optional(spk_member(line, "unload_time"), SPK_HAS_UNLOAD_TIME, &info->present,
                          &info->unload_time);
}

static unsigned hex_digit(char digit) {
    return digit <= '9' ? (unsigned)(digit - '0') : (unsigned)((digit | ' ') - 'a' + 10);
}

static bool parse_section(spk_hotspot_capture *capture, spk_field field,
                          spk_hotspot_section *section) {
    const char *hex = json_string_value(field.json);
    size_t digits = json_string_length(field.json);
    if (!hex || digits % 2 || strspn(hex, "0123456789abcdefABCDEF") != digits) {
        return is_present(&field) &&
               spk_field_fail(&field, SPK_ERROR_BAD_INPUT, "expected two hex digits for each byte");
    }
    uint8_t *out = capture->storage.items + capture->method.info.native_size;
    *section = (spk_hotspot_section){out, digits / 2};
    capture->method.info.native_size += section->size;
    for (size_t at = 0; at < digits; at += 2) {
        *out++ = (uint8_t)(hex_digit(hex[at]) << 4 | hex_digit(hex[at + 1]));
    }
    return true;
}

static bool parse_method(spk_hotspot_capture *capture, size_t line_size) {
    spk_hotspot_method *method = &capture->method;
    spk_field line = {.json = capture->json, .error = &capture->error};
    if (!SPK_RESERVE(capture->allocator, capture->storage, line_size / 2 + 1)) {
        return spk_fail_memory(line.error) == SPK_OK;
    }
    return parse_vm(method, &line) && parse_info(capture, &line) &&
           parse_u32(spk_member(&line, "code_size"), &method->code_size) &&
           parse_u32(spk_member(&line, "frame_size"), &method->frame_size) &&
           parse_u32(spk_member(&line, "first_stack_slot"), &method->first_stack_slot) &&
           parse_section(capture, spk_member(&line, "pcs"), &method->pcs) &&
           parse_section(capture, spk_member(&line, "scopes"), &method->scopes) &&
           parse_section(capture, spk_member(&line, "oop_maps"), &method->oop_maps);
}

/* A killed JVM leaves a last line with no newline, whose JSON is sound as far as it goes. */
static bool is_cut_off(const spk_line *line, const json_error_t *cause) {
    enum { LONGEST_CHARACTER = 4 };
    return !line->complete && line->text[0] == '{' &&
           json_error_code(cause) != json_error_end_of_input_expected &&
           (size_t)cause->position + LONGEST_CHARACTER > line->size;
}

bool spk_hotspot_read_method(spk_hotspot_capture *capture) {
    spk_line line;
    json_error_t cause;
    json_decref(capture->json);
    capture->json = NULL;
    if (!spk_read_line(capture->input, &line)) {
        spk_input_status(capture->input, &capture->error);
        return false;
    }
    capture->json =
        json_loadb(line.text, line.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
    if (capture->json && parse_method(capture, line.size)) {
        return true;
    }
    if (!capture->json && is_cut_off(&line, &cause)) {
        capture->cut_line = line.number;
    } else if (!capture->json) {
        spk_fail(&capture->error, SPK_ERROR_BAD_INPUT, "bad JSON at column %d: %s", cause.column,
                 cause.text);
    }
    capture->error.line = line.number;
    return false;
}

void spk_hotspot_release_capture(spk_hotspot_capture *capture) {
    json_decref(capture->json);
    SPK_RELEASE_ARRAY(capture->allocator, capture->storage);
    SPK_RELEASE_ARRAY(capture->allocator, capture->names);
}
