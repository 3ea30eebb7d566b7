/* Taking checked fields out of a JSON tree. A function that returns false has filled in the error,
 * with the path to the fault: "sites[3].frames[0].method: ...". */
#ifndef SPKI_UNITS_FIELDS_H
#define SPKI_UNITS_FIELDS_H

#include "base/compiler.h"
#include "io/input.h"
#include "units/methods.h"

#include <jansson.h>

/* The line's tree, for the caller to json_decref, or null. Unless `is_cut_off` is null, a last line
 * whose JSON is sound as far as it goes sets that, and leaves `error` alone. */
json_t *spki_parse_json_line(const spki_line *line, bool *is_cut_off, spk_error *error);

/* A JSON value, and how it was reached. `json` is null for a key that is absent. */
typedef struct spki_field {
    json_t *json;
    const struct spki_field *parent;
    const char *key; /* null for an item of an array */
    size_t index;
    spk_error *error;
} spki_field;

static inline spki_field spki_member(const spki_field *object, const char *key) {
    return (spki_field){json_object_get(object->json, key), object, key, 0, object->error};
}

static inline spki_field spki_item(const spki_field *array, size_t index) {
    return (spki_field){json_array_get(array->json, index), array, NULL, index, array->error};
}

bool spki_field_fail(const spki_field *field, spk_status status, const char *format, ...)
    SPKI_PRINTF(3, 4);
bool spki_field_expected(const spki_field *field, const char *what);

/* An object with none but `keys`, which end in null. The first `required` must be present. */
bool spki_field_record(const spki_field *field, const char *const *keys, size_t required);

/* Each of these accepts an absent key, as empty or zero. */
bool spki_field_list(const spki_field *field, size_t limit, const char *what);
bool spki_field_integer(const spki_field *field, int64_t least, int64_t most, int64_t *number);
bool spki_field_u32(const spki_field *field, uint32_t *number);
bool spki_field_text(const spki_field *field, spk_bytes *text);

/* An integer of at least `least`, or "0x" and 16 hex digits. */
bool spki_field_bits(const spki_field *field, int64_t least, uint64_t *bits);

/* The key under which `member` stands, as a method's id. */
bool spki_field_method_id(const spki_field *member, uint32_t *id);

/* An object from ids to names, or an absent key. Sets `info`'s methods, which lie sorted
 * in `list`. */
bool spki_field_methods(spki_field methods, spki_method_list *list, const spk_allocator *allocator,
                        spk_unit_info *info);

#endif
