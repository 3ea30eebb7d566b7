/* Taking checked fields out of a JSON tree. A function that returns false has filled in the error,
 * with the path to the fault: "sites[3].frames[0].method: ...". */
#ifndef SPK_TEXT_FIELDS_H
#define SPK_TEXT_FIELDS_H

#include "archive/methods.h"
#include "base/compiler.h"

#include <jansson.h>
#include <scopepack/value.h>

/* A JSON value, and how it was reached. `json` is null for a key that is absent. */
typedef struct spk_field {
    json_t *json;
    const struct spk_field *parent;
    const char *key; /* null for an item of an array */
    size_t index;
    spk_error *error;
} spk_field;

static inline spk_field spk_member(const spk_field *object, const char *key) {
    return (spk_field){json_object_get(object->json, key), object, key, 0, object->error};
}

static inline spk_field spk_item(const spk_field *array, size_t index) {
    return (spk_field){json_array_get(array->json, index), array, NULL, index, array->error};
}

bool spk_field_fail(const spk_field *field, spk_status status, const char *format, ...)
    SPK_PRINTF(3, 4);

/* An object with none but `keys`, which end in null. The first `required` must be present. */
bool spk_field_record(const spk_field *field, const char *const *keys, size_t required);

/* Each of these accepts an absent key, as empty or zero. */
bool spk_field_list(const spk_field *field, size_t limit, const char *what);
bool spk_field_integer(const spk_field *field, int64_t least, int64_t most, int64_t *number);
bool spk_field_u32(const spk_field *field, uint32_t *number);
bool spk_field_text(const spk_field *field, spk_bytes *text);

/* An integer of at least `least`, or "0x" and 16 hex digits. */
bool spk_field_bits(const spk_field *field, int64_t least, uint64_t *bits);

/* The index of the string `json` in `words`, or -1. */
int spk_word_index(const json_t *json, const char *const *words, size_t count);

/* One of `words`, or a host's number from `first_host` to 255. */
bool spk_field_code(const spk_field *field, const char *what, const char *const *words,
                    size_t count, int first_host, uint8_t *code);

bool spk_field_value(const spk_field *field, spk_value *value);

/* An object from ids to names, or an absent key. Sets `info`'s methods, which lie sorted in `list`.
 */
bool spk_field_methods(spk_field methods, spk_method_list *list, const spk_allocator *allocator,
                       spk_unit_info *info);

#endif
