/* Reading the dictionary's entries. */
#ifndef SPKI_FORMAT_DICTIONARY_H
#define SPKI_FORMAT_DICTIONARY_H

#include "format/layout.h"

/* A tag is two bytes: its form, then its type. The first forms are the quick ones. */
enum { SPKI_TAG_COUNT = 32, SPKI_TAG_SIZE = 2, SPKI_QUICK_FORM_COUNT = 10 };

/* A quick form's value is `base` XOR `step` times the payload, word by word. A payload has at most
 * 16 bits, so it never leaves the field that `step` sets, in either byte order. */
typedef struct spki_form {
    spk_value base, step;
} spki_form;

SPKI_INTERNAL const spki_form spki_quick_forms[SPKI_QUICK_FORM_COUNT];
SPKI_INTERNAL const uint8_t spki_standard_tags[SPKI_TAG_COUNT * SPKI_TAG_SIZE];

/* Any entry. */
spk_value spki_get_entry(const spki_layout *layout, uint64_t index);

SPKI_INLINE uint64_t spki_code_at(const spki_layout *layout, uint64_t index) {
    return layout->dictionary_at + index * layout->code_width;
}

SPKI_INLINE const uint8_t *spki_tag_at(const spki_layout *layout, uint64_t tag) {
    return layout->tags + tag * SPKI_TAG_SIZE;
}

SPKI_INLINE uint64_t spki_payload_of(const spki_layout *layout, uint64_t code) {
    return (code & layout->code_mask) >> layout->tag_width;
}

SPKI_INLINE uint64_t spki_type_in_head(uint64_t type) {
    return type << (spki_native_is_big_endian() ? 48 : 8);
}

SPKI_INLINE spk_value spki_quick_value(size_t form_number, uint64_t type, uint64_t payload) {
    const spki_form *form = &spki_quick_forms[form_number];
    return spki_value_of(spki_head_of(form->base) ^ spki_head_of(form->step) * payload ^
                             spki_type_in_head(type),
                         form->base.bits ^ form->step.bits * payload);
}

/* For a hot loop, which leaves the rest to spki_get_entry when this is false. */
SPKI_INLINE bool spki_get_quick_entry(const spki_layout *layout, uint64_t index, spk_value *out) {
    uint64_t code = spki_load(&layout->span, spki_code_at(layout, index));
    const uint8_t *tag = spki_tag_at(layout, code & layout->tag_mask);
    if (SPKI_UNLIKELY(tag[0] >= SPKI_QUICK_FORM_COUNT)) {
        return false;
    }
    *out = spki_quick_value(tag[0], tag[1], spki_payload_of(layout, code));
    return true;
}

#endif
