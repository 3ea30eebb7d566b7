#include "units/fields.h"

#include "base/error.h"
#include "common/numbers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATH_STEPS = 12, PATH_BYTES = 160, HEX_DIGITS = 16 };

static bool stops_short(const spki_line *line, const json_error_t *fault) {
    enum { LONGEST_CHARACTER = 4 };
    return line->text[0] == '{' && json_error_code(fault) != json_error_end_of_input_expected &&
           (size_t)fault->position + LONGEST_CHARACTER > line->size;
}

/* What is wrong with the file, where the parser sees only a symptom. Otherwise null. */
static const char *likely_cause(const spki_line *line, const json_error_t *fault) {
    if (line->complete && json_error_code(fault) == json_error_premature_end_of_input) {
        return "each unit must be whole on one line, not pretty-printed (jq -c makes it so)";
    }
    return spki_line_fault(line->text, line->size);
}

json_t *spki_parse_json_line(const spki_line *line, bool *is_cut_off, spk_error *error) {
    json_error_t fault;
    json_t *json = json_loadb(line->text, line->size,
                              JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &fault);
    if (json) {
        return json;
    }
    if (fault.text[0] == '\0' || json_error_code(&fault) == json_error_out_of_memory) {
        spki_fail_memory(error);
    } else if (is_cut_off && !line->complete && stops_short(line, &fault)) {
        *is_cut_off = true;
    } else {
        const char *cause = likely_cause(line, &fault);
        spki_fail(error, SPK_ERROR_BAD_INPUT, "bad JSON at column %d: %s%s%s", fault.column,
                  fault.text, cause ? "; " : "", cause ? cause : "");
    }
    return NULL;
}

static void describe_path(const spki_field *field, char path[PATH_BYTES]) {
    const spki_field *steps[MAX_PATH_STEPS];
    size_t count = 0;
    for (; field->parent && count < MAX_PATH_STEPS; field = field->parent) {
        steps[count++] = field;
    }
    path[0] = '\0';
    while (count-- > 0) {
        size_t used = strlen(path);
        if (steps[count]->key) {
            snprintf(path + used, PATH_BYTES - used, "%s%s", used ? "." : "", steps[count]->key);
        } else {
            snprintf(path + used, PATH_BYTES - used, "[%zu]", steps[count]->index);
        }
    }
}

bool spki_field_fail(const spki_field *field, spk_status status, const char *format, ...) {
    spk_error cause;
    va_list arguments;
    va_start(arguments, format);
    spki_vfail_at(&cause, status, 0, format, arguments);
    va_end(arguments);
    char path[PATH_BYTES];
    describe_path(field, path);
    spki_fail(field->error, status, "%s%s%s", path, *path ? ": " : "", cause.message);
    return false;
}

bool spki_field_expected(const spki_field *field, const char *what) {
    return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "expected %s", what);
}

bool spki_field_record(const spki_field *field, const char *const *keys, size_t required) {
    if (!json_is_object(field->json)) {
        return spki_field_expected(field, "an object");
    }
    size_t required_found = 0;
    for (void *at = json_object_iter(field->json); at;
         at = json_object_iter_next(field->json, at)) {
        const char *key = json_object_iter_key(at);
        size_t i = 0;
        while (keys[i] && strcmp(keys[i], key) != 0) {
            i++;
        }
        if (!keys[i]) {
            return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "unknown key \"%.100s\"", key);
        }
        required_found += i < required;
    }
    for (size_t i = 0; i < required && required_found < required; i++) {
        if (!json_object_get(field->json, keys[i])) {
            return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "the key \"%s\" is missing",
                                   keys[i]);
        }
    }
    return true;
}

bool spki_field_list(const spki_field *field, size_t limit, const char *what) {
    if (field->json && !json_is_array(field->json)) {
        return spki_field_expected(field, "an array");
    }
    size_t count = json_array_size(field->json);
    return count <= limit ||
           spki_field_fail(field, SPK_ERROR_LIMIT, "%zu %s are past the limit of %zu", count, what,
                           limit);
}

bool spki_field_integer(const spki_field *field, int64_t least, int64_t most, int64_t *number) {
    *number = json_integer_value(field->json);
    if (field->json && !json_is_integer(field->json)) {
        return spki_field_expected(field, "an integer");
    }
    if (*number < least || *number > most) {
        return spki_field_fail(field, SPK_ERROR_BAD_INPUT,
                               "%" PRId64 " is out of range (%" PRId64 " to %" PRId64 ")", *number,
                               least, most);
    }
    return true;
}

bool spki_field_u32(const spki_field *field, uint32_t *number) {
    int64_t wide;
    bool valid = spki_field_integer(field, 0, UINT32_MAX, &wide);
    *number = (uint32_t)wide;
    return valid;
}

bool spki_field_text(const spki_field *field, spk_bytes *text) {
    *text = (spk_bytes){json_string_value(field->json), json_string_length(field->json)};
    return text->data || !field->json || spki_field_expected(field, "a string");
}

bool spki_field_bits(const spki_field *field, int64_t least, uint64_t *bits) {
    const char *text = json_string_value(field->json);
    if (!text) {
        int64_t number;
        bool valid = spki_field_integer(field, least, INT64_MAX, &number);
        *bits = (uint64_t)number;
        return valid;
    }
    if (json_string_length(field->json) != 2 + HEX_DIGITS || strncmp(text, "0x", 2) != 0 ||
        strspn(text + 2, "0123456789abcdef") != HEX_DIGITS) {
        return spki_field_expected(field, "an integer, or \"0x\" and 16 lower-case hex digits");
    }
    return spki_scan_number(&text, UINT64_MAX, bits);
}

/* Only one spelling is accepted, so that distinct keys are distinct ids. */
bool spki_field_method_id(const spki_field *member, uint32_t *id) {
    const char *key = member->key, *end = key;
    uint64_t number = 0;
    bool valid = spki_scan_decimal(&end, UINT32_MAX, &number) && *end == '\0';
    *id = (uint32_t)number;
    return (valid && (key[0] != '0' || key[1] == '\0')) ||
           spki_field_fail(member->parent, SPK_ERROR_BAD_INPUT,
                           "the key \"%.100s\" is not a method id from 0 to 4294967295", key);
}

bool spki_field_methods(spki_field methods, spki_method_list *list, const spk_allocator *allocator,
                        spk_unit_info *info) {
    if (methods.json && !json_is_object(methods.json)) {
        return spki_field_fail(&methods, SPK_ERROR_BAD_INPUT, "expected an object");
    }
    info->method_count = json_object_size(methods.json);
    if (info->method_count == 0) {
        return true;
    }
    if (!SPKI_RESERVE(allocator, *list, info->method_count)) {
        spki_fail_memory(methods.error);
        return false;
    }
    void *at = json_object_iter(methods.json);
    for (size_t i = 0; i < info->method_count; i++, at = json_object_iter_next(methods.json, at)) {
        spk_method *method = &list->items[i];
        spki_field name = spki_member(&methods, json_object_iter_key(at));
        if (!spki_field_method_id(&name, &method->id) || !spki_field_text(&name, &method->name)) {
            return false;
        }
    }
    qsort(list->items, info->method_count, sizeof(spk_method), spki_compare_methods);
    info->methods = list->items;
    return true;
}
