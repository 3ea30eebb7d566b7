#include "text/fields.h"

#include "base/error.h"
#include "text/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATH_STEPS = 12, PATH_BYTES = 160, HEX_DIGITS = 16 };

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

static bool expected(const spki_field *field, const char *what) {
    return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "expected %s", what);
}

bool spki_field_record(const spki_field *field, const char *const *keys, size_t required) {
    if (!json_is_object(field->json)) {
        return expected(field, "an object");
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
        return expected(field, "an array");
    }
    size_t count = json_array_size(field->json);
    return count <= limit ||
           spki_field_fail(field, SPK_ERROR_LIMIT, "%zu %s are past the limit of %zu", count, what,
                           limit);
}

bool spki_field_integer(const spki_field *field, int64_t least, int64_t most, int64_t *number) {
    *number = json_integer_value(field->json);
    if (field->json && !json_is_integer(field->json)) {
        return expected(field, "an integer");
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
    return text->data || !field->json || expected(field, "a string");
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
        return expected(field, "an integer, or \"0x\" and 16 lower-case hex digits");
    }
    *bits = strtoull(text, NULL, 16);
    return true;
}

int spki_word_index(const json_t *json, const char *const *words, size_t count) {
    const char *text = json_string_value(json);
    for (size_t i = 0; text && i < count; i++) {
        if (words[i] && words[i][0] == text[0] && strcmp(words[i], text) == 0) {
            return json_string_length(json) == strlen(text) ? (int)i : -1;
        }
    }
    return -1;
}

bool spki_field_code(const spki_field *field, const char *what, const char *const *words,
                     size_t count, int first_host, uint8_t *code) {
    int index = spki_word_index(field->json, words, count);
    json_int_t number = index >= 0 ? index : json_integer_value(field->json);
    *code = (uint8_t)number;
    if (index >= 0 || (number >= first_host && number <= UINT8_MAX)) {
        return true;
    }
    if (json_is_string(field->json)) {
        return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "unknown %s \"%.100s\"", what,
                               json_string_value(field->json));
    }
    return spki_field_fail(field, SPK_ERROR_BAD_INPUT,
                           "expected the name of a standard %s, or a host's number from %d to 255",
                           what, first_host);
}

/* A letter for each operand of a kind of value: Type, Register, Offset, Bits, Index. */
static const struct {
    const char *operands, *form;
} value_forms[] = {
    [SPK_REG] = {"TR", "[\"reg\", type, register]"},
    [SPK_STACK] = {"TO", "[\"stack\", type, offset]"},
    [SPK_MEM] = {"TOR", "[\"mem\", type, offset, register]"},
    [SPK_ADDRESS] = {"TOR", "[\"address\", type, offset, register]"},
    [SPK_CONST] = {"TB", "[\"const\", type, bits]"},
    [SPK_LITERAL] = {"TI", "[\"literal\", type, index]"},
    [SPK_NODE] = {"I", "[\"node\", index]"},
    [SPK_MARKER] = {"I", "[\"marker\", number]"},
};

static bool take_operand(const spki_field *field, char letter, spk_value *value) {
    int64_t number;
    bool valid;
    switch (letter) {
    case 'T':
        return spki_field_code(field, "type", spki_type_words, SPKI_COUNT_OF(spki_type_words),
                               SPK_FIRST_HOST_TYPE, &value->type);
    case 'R':
        valid = spki_field_integer(field, 0, UINT16_MAX, &number);
        value->reg = (uint16_t)number;
        return valid;
    case 'O':
        valid = spki_field_integer(field, INT32_MIN, INT32_MAX, &number);
        value->offset = (int32_t)number;
        return valid;
    case 'B': return spki_field_bits(field, INT64_MIN, &value->bits);
    default: return spki_field_u32(field, &value->index);
    }
}

bool spki_field_value(const spki_field *field, spk_value *value) {
    *value = spk_dead();
    if (json_is_null(field->json)) {
        return true;
    }
    const json_t *word = json_array_get(field->json, 0);
    if (!json_is_string(word)) {
        return expected(field, "a value: null, or an array such as [\"reg\", \"ref\", 3]");
    }
    int kind = spki_word_index(word, spki_kind_words, SPKI_COUNT_OF(spki_kind_words));
    if (kind < 0) {
        return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "unknown kind of value \"%.100s\"",
                               json_string_value(word));
    }
    const char *operands = value_forms[kind].operands;
    if (json_array_size(field->json) != 1 + strlen(operands)) {
        return expected(field, value_forms[kind].form);
    }
    value->kind = (uint8_t)kind;
    for (size_t i = 0; operands[i]; i++) {
        spki_field operand = spki_item(field, 1 + i);
        if (!take_operand(&operand, operands[i], value)) {
            return false;
        }
    }
    return true;
}

/* Only one spelling is accepted, so that distinct keys are distinct ids. */
static bool parse_method_id(const char *key, uint32_t *id) {
    char spelled[16];
    *id = (uint32_t)strtoull(key, NULL, 10);
    snprintf(spelled, sizeof spelled, "%lu", (unsigned long)*id);
    return strcmp(key, spelled) == 0;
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
        if (!parse_method_id(name.key, &method->id)) {
            return spki_field_fail(&methods, SPK_ERROR_BAD_INPUT,
                                   "the key \"%.100s\" is not a method id from 0 to 4294967295",
                                   name.key);
        }
        if (!spki_field_text(&name, &method->name)) {
            return false;
        }
    }
    qsort(list->items, info->method_count, sizeof(spk_method), spki_compare_methods);
    info->methods = list->items;
    return true;
}
