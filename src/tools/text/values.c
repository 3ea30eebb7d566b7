#include "text/values.h"

#include "units/words.h"

#include <string.h>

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
        return spki_field_expected(field,
                                   "a value: null, or an array such as [\"reg\", \"ref\", 3]");
    }
    int kind = spki_word_index(word, spki_kind_words, SPKI_COUNT_OF(spki_kind_words));
    if (kind < 0) {
        return spki_field_fail(field, SPK_ERROR_BAD_INPUT, "unknown kind of value \"%.100s\"",
                               json_string_value(word));
    }
    const char *operands = value_forms[kind].operands;
    if (json_array_size(field->json) != 1 + strlen(operands)) {
        return spki_field_expected(field, value_forms[kind].form);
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
