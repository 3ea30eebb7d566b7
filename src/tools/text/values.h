/* The text form's spelling of values and codes, as fields of a JSON tree. */
#ifndef SPKI_TEXT_VALUES_H
#define SPKI_TEXT_VALUES_H

#include "units/fields.h"

#include <scopepack/value.h>

/* The index of the string `json` in `words`, or -1. */
int spki_word_index(const json_t *json, const char *const *words, size_t count);

/* One of `words`, which `expected` lists for the message. An absent key is the first. */
bool spki_field_word(const spki_field *field, const char *const *words, size_t count,
                     const char *expected, uint8_t *code);

/* One of `words`, or a host's number from `first_host` to 255. */
bool spki_field_code(const spki_field *field, const char *what, const char *const *words,
                     size_t count, int first_host, uint8_t *code);

bool spki_field_type(const spki_field *field, uint8_t *type);
bool spki_field_value(const spki_field *field, spk_value *value);

/* Applies the keys "step" and "frame_size" of a unit or a site. An absent one changes nothing. */
bool spki_field_step(const spki_field *record, spk_step *step);

bool spki_field_saved_register(const spki_field *field, spk_saved_register *save);

#endif
