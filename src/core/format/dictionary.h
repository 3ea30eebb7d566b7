/* Reading the dictionary's entries. */
#ifndef SPKI_FORMAT_DICTIONARY_H
#define SPKI_FORMAT_DICTIONARY_H

#include "format/layout.h"

/* A tag is two bytes: its form, then its type. The first forms are the quick ones. */
enum { SPKI_TAG_COUNT = 32, SPKI_TAG_SIZE = 2, SPKI_QUICK_FORM_COUNT = 12 };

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

SPKI_INLINE uint32_t spki_get_tag(const uint8_t *tags, uint64_t number) {
    return tags[number * SPKI_TAG_SIZE] | (uint32_t)tags[number * SPKI_TAG_SIZE + 1] << 8;
}

SPKI_INLINE uint8_t spki_form_of(uint32_t tag) {
    return (uint8_t)tag;
}

SPKI_INLINE uint64_t spki_payload_of(const spki_layout *layout, uint64_t code) {
    return (code & layout->code_mask) >> layout->tag_width;
}

/* `tag` is of a quick form. */
SPKI_INLINE spk_value spki_quick_value(uint32_t tag, uint64_t payload) {
    const spki_form *form = &spki_quick_forms[spki_form_of(tag)];
    uint64_t type_in_head = (uint64_t)(tag & 0xff00) << (spki_native_is_big_endian() ? 40 : 0);
    return spki_value_of(spki_head_of(form->base) ^ spki_head_of(form->step) * payload ^
                             type_in_head,
                         form->base.bits ^ form->step.bits * payload);
}

/* For a hot loop, which leaves the rest to spki_get_entry when this is false. */
SPKI_INLINE bool spki_get_quick_entry(const spki_layout *layout, uint64_t index, spk_value *out) {
    uint64_t code = spki_load(&layout->span, spki_code_at(layout, index));
    uint32_t tag = spki_get_tag(layout->tags, code & layout->tag_mask);
    if (SPKI_UNLIKELY(spki_form_of(tag) >= SPKI_QUICK_FORM_COUNT)) {
        return false;
    }
    *out = spki_quick_value(tag, spki_payload_of(layout, code));
    return true;
}

#endif
