#include "hotspot/capture.h"

#include "base/error.h"
#include "common/numbers.h"
#include "io/input.h"
#include "text/values.h"
#include "units/words.h"

#include <string.h>

static bool parse_vm(spki_hotspot_method *method, const spki_field *line) {
    const char *vm = json_string_value(spki_member(line, "vm").json);
    json_t *release = spki_member(line, "release").json;
    if (!vm) {
        return spki_field_fail(
            line, SPK_ERROR_BAD_INPUT, "not a capture: the key \"vm\" is missing%s",
            spki_member(line, "sites").json ? "; a file of units is for pack" : "");
    }
    if (strcmp(vm, "hotspot") != 0) {
        return spki_field_fail(line, SPK_ERROR_UNSUPPORTED, "the VM is \"%.40s\", not \"hotspot\"",
                               vm);
    }
    if (!json_is_integer(release)) {
        return spki_field_fail(line, SPK_ERROR_BAD_INPUT, "\"release\" must be an integer");
    }
    method->dialect = spki_hotspot_find_dialect(json_integer_value(release));
    return method->dialect ||
           spki_field_fail(line, SPK_ERROR_UNSUPPORTED,
                           "HotSpot release %lld is not supported, only " SPKI_HOTSPOT_RELEASES,
                           (long long)json_integer_value(release));
}

/* What the agent learned of this build and this run, beyond the release. */
static bool parse_build(spki_hotspot_capture *capture, const spki_field *line) {
    spki_hotspot_method *method = &capture->method;
    spki_field say_if_root = spki_member(line, "objects_say_if_root");
    spki_field describes = spki_member(line, "describes");
    if (json_is_boolean(say_if_root.json)) {
        capture->dialect = *method->dialect;
        capture->dialect.objects_say_if_root = json_is_true(say_if_root.json);
        method->dialect = &capture->dialect;
    } else if (say_if_root.json) {
        return spki_field_expected(&say_if_root, "true or false");
    }
    uint8_t code = 0;
    bool is_valid =
        spki_field_word(&describes, spki_describes_words, SPKI_COUNT_OF(spki_describes_words),
                        "\"safepoints\" or \"all_code\"", &code);
    method->describes = (spk_describes)code;
    return is_valid;
}

static bool is_present(const spki_field *field) {
    return field->json || spki_field_fail(field->parent, SPK_ERROR_BAD_INPUT,
                                          "the key \"%s\" is missing", field->key);
}

static bool parse_u32(spki_field field, uint32_t *number) {
    return is_present(&field) && spki_field_u32(&field, number);
}

/* The agent writes 0 for a time that has not come. */
static bool parse_optional(spki_field field, uint32_t bit, uint32_t *present, uint64_t *number) {
    bool valid = spki_field_bits(&field, 0, number);
    *present |= valid && *number ? bit : 0;
    return valid;
}

static bool parse_info(spki_hotspot_capture *capture, const spki_field *line) {
    spk_unit_info *info = &capture->method.info;
    spki_field name = spki_member(line, "name");
    *info = (spk_unit_info){.struct_size = sizeof *info, .present = name.json ? SPK_HAS_NAME : 0};
    return spki_field_text(&name, &info->name) &&
           spki_field_origin(line, &capture->origin, capture->allocator, info) &&
           spki_field_methods(spki_member(line, "methods"), &capture->names, capture->allocator,
                              info) &&
           parse_optional(spki_member(line, "code_address"), SPK_HAS_CODE_ADDRESS, &info->present,
                          &info->code_address) &&
           parse_optional(spki_member(line, "load_time"), SPK_HAS_LOAD_TIME, &info->present,
                          &info->load_time) &&
           parse_optional(spki_member(line, "unload_time"), SPK_HAS_UNLOAD_TIME, &info->present,
                          &info->unload_time);
}

static bool parse_section(spki_hotspot_capture *capture, spki_field field,
                          spki_hotspot_section *section) {
    const char *hex = json_string_value(field.json);
    size_t digits = json_string_length(field.json);
    if (!hex || digits % 2 || strspn(hex, "0123456789abcdefABCDEF") != digits) {
        return is_present(&field) && spki_field_fail(&field, SPK_ERROR_BAD_INPUT,
                                                     "expected two hex digits for each byte");
    }
    uint8_t *out = capture->storage.items + capture->method.info.native_size;
    *section = (spki_hotspot_section){out, digits / 2};
    capture->method.info.native_size += section->size;
    for (size_t at = 0; at < digits; at += 2) {
        *out++ = (uint8_t)(spki_digit_value(hex[at]) << 4 | spki_digit_value(hex[at + 1]));
    }
    return true;
}

static bool parse_method(spki_hotspot_capture *capture, size_t line_size) {
    spki_hotspot_method *method = &capture->method;
    spki_field line = {.json = capture->json, .error = &capture->error};
    if (!SPKI_RESERVE(capture->allocator, capture->storage, line_size / 2 + 1)) {
        return spki_fail_memory(line.error) == SPK_OK;
    }
    bool is_valid = parse_vm(method, &line) && parse_build(capture, &line) &&
                    parse_info(capture, &line) &&
                    parse_u32(spki_member(&line, "code_size"), &method->code_size) &&
                    parse_u32(spki_member(&line, "frame_size"), &method->frame_size) &&
                    parse_u32(spki_member(&line, "first_stack_slot"), &method->first_stack_slot) &&
                    parse_section(capture, spki_member(&line, "pcs"), &method->pcs) &&
                    parse_section(capture, spki_member(&line, "scopes"), &method->scopes) &&
                    parse_section(capture, spki_member(&line, "oop_maps"), &method->oop_maps);
    /* A stub has no debug info, and so no part in a comparison of sizes. */
    if (!method->info.is_stub || method->info.native_size > 0) {
        method->info.present |= SPK_HAS_NATIVE_SIZE;
    }
    return is_valid;
}

static bool read_line(spki_hotspot_capture *capture) {
    spki_line line;
    json_decref(capture->json);
    capture->json = NULL;
    if (!spki_read_line(capture->input, &line)) {
        spki_input_status(capture->input, &capture->error);
        return false;
    }
    /* A killed JVM leaves a last line that is cut off. */
    bool is_cut_off = false;
    capture->json = spki_parse_json_line(&line, &is_cut_off, &capture->error);
    if (capture->json && parse_method(capture, line.size)) {
        return true;
    }
    capture->cut_line = is_cut_off ? line.number : 0;
    capture->error.line = line.number;
    return false;
}

bool spki_hotspot_read_method(spki_hotspot_capture *capture) {
    while (read_line(capture)) {
        if (capture->with_stubs || !capture->method.info.is_stub) {
            return true;
        }
    }
    return false;
}

void spki_hotspot_release_capture(spki_hotspot_capture *capture) {
    spki_release_origin(capture->allocator, &capture->origin);
    json_decref(capture->json);
    SPKI_RELEASE_ARRAY(capture->allocator, capture->storage);
    SPKI_RELEASE_ARRAY(capture->allocator, capture->names);
}
