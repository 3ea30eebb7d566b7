/* The unit's distinct values and roots. Groups and maps name them by index.
 *
 * An entry is a tag and a payload. Most tags stand for a common kind and type, such as "a reference
 * on the stack, at 8 times the payload". One says that the entry is wide: it is spelled out
 * before the pcs, and the payload is its distance from them in bytes. */
#ifndef SPKI_FORMAT_DICTIONARY_H
#define SPKI_FORMAT_DICTIONARY_H

#include "format/draft.h"

/* ---- Entries ---- */

/* A derived or saved root has two places, and still fits one spk_value: the root's kind goes in
 * the high half of `kind`, and the other place in `bits`. */
enum { SPKI_ROOT_KIND_SHIFT = 4 };

SPKI_INLINE spk_root_kind spki_entry_root_kind(spk_value entry) {
    return (spk_root_kind)(entry.kind >> SPKI_ROOT_KIND_SHIFT);
}

/* All of a value but `bits`, as one word in the machine's byte order. */
SPKI_INLINE uint64_t spki_head_of(spk_value value) {
    uint64_t head;
    memcpy(&head, &value, sizeof head);
    return head;
}

SPKI_INLINE spk_value spki_value_of(uint64_t head, uint64_t bits) {
    spk_value value;
    memcpy(&value, &head, sizeof head);
    value.bits = bits;
    return value;
}

static inline spk_value spki_pair_entry(spk_root_kind kind, spk_value place, spk_value other) {
    place.kind |= (uint8_t)(kind << SPKI_ROOT_KIND_SHIFT);
    place.bits = spki_head_of(other);
    return place;
}

static inline spk_root spki_root_of_entry(spk_value entry) {
    spk_root root = {spki_value_of(spki_head_of(entry), 0), spki_value_of(entry.bits, 0),
                     spki_entry_root_kind(entry), 0};
    root.place.kind &= (1U << SPKI_ROOT_KIND_SHIFT) - 1;
    return root;
}

SPKI_INLINE bool spki_is_place(spk_value value) {
    return value.kind >= SPK_REG && value.kind <= SPK_MEM;
}

/* What is wrong with a live value, or with the places of a root; or null. */
const char *spki_check_value(spk_value value);
const char *spki_check_pair(spk_root_kind kind, spk_value place, spk_value other);

/* ---- Tags ---- */

enum { SPKI_TAG_COUNT = 32, SPKI_WIDE_TAG = 7 };

/* A tag's value is `base` XOR `step` times the payload, word by word. A payload has at most 16
 * bits, so it never leaves the field that `step` sets, in either byte order. */
typedef struct spki_tag {
    spk_value base, step;
} spki_tag;

SPKI_INTERNAL const spki_tag spki_tags[SPKI_TAG_COUNT];

/* ---- Packing ---- */

typedef struct spki_dictionary_code {
    uint32_t tag, payload;
} spki_dictionary_code;

typedef struct spki_dictionary_plan {
    SPKI_ARRAY(spki_dictionary_code) codes;
    spk_stream wide; /* whole bytes, which end where the pcs begin */
} spki_dictionary_plan;

/* False when out of memory. */
bool spki_plan_dictionary(const spk_allocator *allocator, const spki_draft *draft,
                          spki_layout *layout, spki_dictionary_plan *plan);
void spki_put_dictionary(spki_bit_writer *writer, const spki_dictionary_plan *plan,
                         const spki_layout *layout);

/* ---- Checking ---- */

/* The first position from `at` on that is a whole number of bytes before the pcs. */
static inline uint64_t spki_align_to_pcs(const spki_layout *layout, uint64_t at) {
    return at + (layout->pcs_at - at) % 8;
}

/* What an entry may be used as. */
enum { SPKI_USE_VALUE = 1, SPKI_USE_ROOT = 2, SPKI_USE_DERIVED = 4 };

/* Fills in `uses` for each entry. The wide entries must take all from `wide_at` to the pcs. */
const char *spki_check_dictionary(const spki_layout *layout, uint64_t wide_at, uint8_t *uses);

/* ---- Reading ---- */

/* Whether any value of the unit is an SPK_NODE. If none is, no site can have a fault in its nodes.
 */
bool spki_names_a_node(const spki_layout *layout);

spk_value spki_get_wide_entry(const spki_layout *layout, uint32_t distance);

SPKI_INLINE uint64_t spki_code_at(const spki_layout *layout, uint64_t index) {
    return layout->dictionary_at + index * layout->code_width;
}

SPKI_INLINE spki_dictionary_code spki_split_code(const spki_layout *layout, uint64_t word) {
    return (spki_dictionary_code){(uint32_t)word & layout->tag_mask,
                                  (uint32_t)((word & layout->code_mask) >> layout->tag_width)};
}

SPKI_INLINE spki_dictionary_code spki_get_code(const spki_layout *layout, uint64_t index) {
    return spki_split_code(layout, spki_load(&layout->span, spki_code_at(layout, index)));
}

SPKI_INLINE spk_value spki_tagged_value(spki_dictionary_code code) {
    const spki_tag *tag = &spki_tags[code.tag];
    return spki_value_of(spki_head_of(tag->base) ^ spki_head_of(tag->step) * code.payload,
                         tag->base.bits ^ tag->step.bits * code.payload);
}

static inline spk_value spki_get_entry(const spki_layout *layout, uint64_t index) {
    spki_dictionary_code code = spki_get_code(layout, index);
    return SPKI_LIKELY(code.tag != SPKI_WIDE_TAG) ? spki_tagged_value(code)
                                                  : spki_get_wide_entry(layout, code.payload);
}

#endif
