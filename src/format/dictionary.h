/* The unit's distinct values and roots. Groups and maps name them by index.
 *
 * An entry is a tag and a payload. Most tags stand for a common kind and type, such as "a reference
 * on the stack, at 8 times the payload". One says that the entry is wide: it is spelled out
 * before the pcs, and the payload is its distance from them in bytes. */
#ifndef SPK_FORMAT_DICTIONARY_H
#define SPK_FORMAT_DICTIONARY_H

#include "format/draft.h"

/* ---- Entries ---- */

/* A derived or saved root has two places, and still fits one spk_value: the root's kind goes in
 * the high half of `kind`, and the other place in `bits`. */
enum { SPK_ROOT_KIND_SHIFT = 4 };

SPK_INLINE spk_root_kind spk_entry_root_kind(spk_value entry) {
    return (spk_root_kind)(entry.kind >> SPK_ROOT_KIND_SHIFT);
}

/* All of a value but `bits`, as one word in the machine's byte order. */
SPK_INLINE uint64_t spk_head_of(spk_value value) {
    uint64_t head;
    memcpy(&head, &value, sizeof head);
    return head;
}

SPK_INLINE spk_value spk_value_of(uint64_t head, uint64_t bits) {
    spk_value value;
    memcpy(&value, &head, sizeof head);
    value.bits = bits;
    return value;
}

static inline spk_value spk_pair_entry(spk_root_kind kind, spk_value place, spk_value other) {
    place.kind |= (uint8_t)(kind << SPK_ROOT_KIND_SHIFT);
    place.bits = spk_head_of(other);
    return place;
}

static inline spk_root spk_root_of_entry(spk_value entry) {
    spk_root root = {spk_value_of(spk_head_of(entry), 0), spk_value_of(entry.bits, 0),
                     spk_entry_root_kind(entry), 0};
    root.place.kind &= (1U << SPK_ROOT_KIND_SHIFT) - 1;
    return root;
}

SPK_INLINE bool spk_is_place(spk_value value) {
    return value.kind >= SPK_REG && value.kind <= SPK_MEM;
}

/* What is wrong with a live value, or with the places of a root; or null. */
const char *spk_check_value(spk_value value);
const char *spk_check_pair(spk_root_kind kind, spk_value place, spk_value other);

/* ---- Tags ---- */

enum { SPK_TAG_COUNT = 32, SPK_WIDE_TAG = 7 };

/* A tag's value is `base` XOR `step` times the payload, word by word. A payload has at most 16
 * bits, so it never leaves the field that `step` sets, in either byte order. */
typedef struct spk_tag {
    spk_value base, step;
} spk_tag;

SPK_INTERNAL const spk_tag spk_tags[SPK_TAG_COUNT];

/* ---- Packing ---- */

typedef struct spk_dictionary_code {
    uint32_t tag, payload;
} spk_dictionary_code;

typedef struct spk_dictionary_plan {
    SPK_ARRAY(spk_dictionary_code) codes;
    spk_stream wide; /* whole bytes, which end where the pcs begin */
} spk_dictionary_plan;

/* False when out of memory. */
bool spk_plan_dictionary(const spk_allocator *allocator, const spk_draft *draft, spk_layout *layout,
                         spk_dictionary_plan *plan);
void spk_put_dictionary(spk_bit_writer *writer, const spk_dictionary_plan *plan,
                        const spk_layout *layout);

/* ---- Checking ---- */

/* The first position from `at` on that is a whole number of bytes before the pcs. */
static inline uint64_t spk_align_to_pcs(const spk_layout *layout, uint64_t at) {
    return at + (layout->pcs_at - at) % 8;
}

/* What an entry may be used as. */
enum { SPK_USE_VALUE = 1, SPK_USE_ROOT = 2, SPK_USE_DERIVED = 4 };

/* Fills in `uses` for each entry. The wide entries must take all from `wide_at` to the pcs. */
const char *spk_check_dictionary(const spk_layout *layout, uint64_t wide_at, uint8_t *uses);

/* ---- Reading ---- */

/* Whether any value of the unit is an SPK_NODE. If none is, no site can have a fault in its nodes.
 */
bool spk_names_a_node(const spk_layout *layout);

spk_value spk_get_wide_entry(const spk_layout *layout, uint32_t distance);

SPK_INLINE uint64_t spk_code_at(const spk_layout *layout, uint64_t index) {
    return layout->dictionary_at + index * layout->code_width;
}

SPK_INLINE spk_dictionary_code spk_split_code(const spk_layout *layout, uint64_t word) {
    return (spk_dictionary_code){(uint32_t)word & layout->tag_mask,
                                 (uint32_t)((word & layout->code_mask) >> layout->tag_width)};
}

SPK_INLINE spk_dictionary_code spk_get_code(const spk_layout *layout, uint64_t index) {
    return spk_split_code(layout, spk_load(&layout->span, spk_code_at(layout, index)));
}

SPK_INLINE spk_value spk_tagged_value(spk_dictionary_code code) {
    const spk_tag *tag = &spk_tags[code.tag];
    return spk_value_of(spk_head_of(tag->base) ^ spk_head_of(tag->step) * code.payload,
                        tag->base.bits ^ tag->step.bits * code.payload);
}

static inline spk_value spk_get_entry(const spk_layout *layout, uint64_t index) {
    spk_dictionary_code code = spk_get_code(layout, index);
    return SPK_LIKELY(code.tag != SPK_WIDE_TAG) ? spk_tagged_value(code)
                                                : spk_get_wide_entry(layout, code.payload);
}

#endif
