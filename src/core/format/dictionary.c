/* The unit's distinct values and roots. Groups and maps name them by index.
 *
 * An entry is a tag and a payload. A tag stands for a form and a type, such as "on the stack, at 8
 * times the payload" and "a reference". One form says that the entry is wide: it is spelled out
 * before the pcs, and the payload is its distance from them in bytes. */
#include "format/dictionary.h"

#include "format/sections.h"

enum {
    SHORT_PAYLOAD_BITS = 16,
    STANDARD_WIDE_TAG = 7,
    KIND_BITS = 3,
    OFFSET_LOW_BITS = 3, /* nearly always zero */
    NUMBER_WIDTH_ORDER = 4,
    MOST_WIDE_ENTRY_BITS = 320,
    USUAL_WIDE_ENTRY_BYTES = 4
};

/* ---- Forms and tags ---- */

enum {
    FORM_REG,
    FORM_ABOVE_8, /* on the stack, at 0, 8, 16 ... */
    FORM_ABOVE_4,
    FORM_BELOW_8, /* at -8, -16 ... */
    FORM_BELOW_4,
    FORM_CONST,
    FORM_NEGATIVE,
    FORM_LITERAL,
    FORM_NODE,
    FORM_MARKER,
    FORM_WIDE = 31
};

const spki_form spki_quick_forms[SPKI_QUICK_FORM_COUNT] = {
    [FORM_REG] = {{.kind = SPK_REG}, {.reg = 1}},
    [FORM_ABOVE_8] = {{.kind = SPK_STACK}, {.offset = 8}},
    [FORM_ABOVE_4] = {{.kind = SPK_STACK}, {.offset = 4}},
    [FORM_BELOW_8] = {{.kind = SPK_STACK, .offset = -8}, {.offset = 8}},
    [FORM_BELOW_4] = {{.kind = SPK_STACK, .offset = -4}, {.offset = 4}},
    [FORM_CONST] = {{.kind = SPK_CONST}, {.bits = 1}},
    [FORM_NEGATIVE] = {{.kind = SPK_CONST, .bits = UINT64_MAX}, {.bits = 1}},
    [FORM_LITERAL] = {{.kind = SPK_LITERAL}, {.index = 1}},
    [FORM_NODE] = {{.kind = SPK_NODE}, {.index = 1}},
    [FORM_MARKER] = {{.kind = SPK_MARKER}, {.index = 1}},
};

/* The commonest first, because a unit's tags are only as wide as its last one needs. */
/* clang-format off */
const uint8_t spki_standard_tags[SPKI_TAG_COUNT * SPKI_TAG_SIZE] = {
    FORM_ABOVE_8, SPK_REF,   FORM_REG, SPK_REF,       FORM_LITERAL, SPK_REF,  FORM_REG, SPK_I32,
    FORM_ABOVE_4, SPK_WORD,  FORM_CONST, SPK_I32,     FORM_BELOW_8, SPK_REF,  FORM_WIDE, 0,
    FORM_ABOVE_4, SPK_CREF,  FORM_REG, SPK_CREF,      FORM_REG, SPK_I64,      FORM_ABOVE_8, SPK_I64,
    FORM_ABOVE_4, SPK_I32,   FORM_NODE, 0,            FORM_CONST, SPK_I64,    FORM_NEGATIVE, SPK_I32,
    FORM_REG, SPK_F64,       FORM_ABOVE_8, SPK_F64,   FORM_REG, SPK_F32,      FORM_ABOVE_4, SPK_F32,
    FORM_REG, SPK_BOOL,      FORM_ABOVE_4, SPK_BOOL,  FORM_REG, SPK_U32,      FORM_ABOVE_4, SPK_U32,
    FORM_REG, SPK_WORD,      FORM_ABOVE_4, SPK_REF,   FORM_CONST, SPK_REF,    FORM_MARKER, 0,
    FORM_BELOW_4, SPK_WORD,  FORM_BELOW_4, SPK_I32,   FORM_BELOW_8, SPK_I64,  FORM_BELOW_8, SPK_F64,
};
/* clang-format on */

/* Whether a short payload gives the entry in this form, whatever its type. */
SPKI_INLINE bool fits_form(spk_value entry, unsigned form_number, uint32_t *payload) {
    const spki_form *form = &spki_quick_forms[form_number];
    uint64_t head = spki_head_of(entry) ^ spki_head_of(form->base) ^ spki_type_in_head(entry.type);
    uint64_t bits = entry.bits ^ form->base.bits;
    uint64_t head_step = spki_head_of(form->step);
    uint64_t most = SPKI_MASK(SHORT_PAYLOAD_BITS);
    *payload = (uint32_t)(bits | head >> spki_lowest_bit(head_step | (uint64_t)1 << 63));
    return ((head & ~(head_step * most)) | (bits & ~(form->step.bits * most))) == 0;
}

static spki_code find_standard_code(spk_value entry) {
    for (uint32_t tag = 0; tag < SPKI_TAG_COUNT; tag++) {
        const uint8_t *form_and_type = &spki_standard_tags[(size_t)tag * SPKI_TAG_SIZE];
        uint32_t payload;
        if (form_and_type[1] == entry.type && tag != STANDARD_WIDE_TAG &&
            fits_form(entry, form_and_type[0], &payload)) {
            return (spki_code){tag, payload};
        }
    }
    return (spki_code){STANDARD_WIDE_TAG, 0};
}

/* ---- Wide entries ---- */

/* A number of any size: its width, then its bits below the highest. */
static void put_sized_number(spki_bit_writer *writer, uint64_t number) {
    unsigned width = number ? spki_highest_bit(number) + 1 : 0;
    spki_put_scaled(writer, width, NUMBER_WIDTH_ORDER);
    spki_put_wide(writer, number, width - (width != 0));
}

static uint64_t get_sized_number(spki_bit_reader *reader, unsigned most_bits) {
    unsigned width = spki_get_scaled(reader, NUMBER_WIDTH_ORDER);
    if (width == 0 || width > most_bits) {
        reader->overflowed |= width != 0;
        return 0;
    }
    return (uint64_t)1 << (width - 1) | spki_get_wide(reader, width - 1);
}

static void put_wide_value(spki_bit_writer *writer, spk_value value) {
    unsigned fields = spki_kind_fields[value.kind];
    spki_put_wide(writer, value.kind - 1U, KIND_BITS);
    if (fields & SPKI_HAS_TYPE) {
        bool is_host_type = value.type > SPK_V512;
        spki_put_wide(writer, is_host_type, 1);
        spki_put_wide(writer, value.type, is_host_type ? 8 : 4);
    }
    if (fields & SPKI_HAS_REG) {
        spki_put_scaled(writer, value.reg, 3);
    }
    if (fields & SPKI_HAS_OFFSET) {
        int32_t low = (int32_t)(value.index & spki_mask(OFFSET_LOW_BITS));
        spki_put_number(writer, spki_zigzag((uint64_t)((value.offset - low) / 8)));
        spki_put_number(writer, (uint64_t)low);
    }
    if (fields & (SPKI_HAS_INDEX | SPKI_HAS_BITS)) {
        put_sized_number(writer, fields & SPKI_HAS_INDEX ? value.index : spki_zigzag(value.bits));
    }
}

static spk_value get_wide_value(spki_bit_reader *reader) {
    spk_value value = spk_dead();
    value.kind = (uint8_t)(spki_get(reader, KIND_BITS) + 1);
    unsigned fields = spki_kind_fields[value.kind];
    if (fields & SPKI_HAS_TYPE) {
        bool is_host_type = spki_get(reader, 1);
        value.type = (uint8_t)spki_get(reader, is_host_type ? 8 : 4);
    }
    if (fields & SPKI_HAS_REG) {
        uint32_t reg = spki_get_scaled(reader, 3);
        reader->overflowed |= reg > UINT16_MAX;
        value.reg = (uint16_t)reg;
    }
    if (fields & SPKI_HAS_OFFSET) {
        uint64_t high = spki_unzigzag(spki_get_number64(reader, UINT32_MAX >> OFFSET_LOW_BITS));
        value.index = (uint32_t)(high << OFFSET_LOW_BITS | spki_get_number64(reader, 7));
    }
    if (fields & SPKI_HAS_INDEX) {
        value.index = (uint32_t)get_sized_number(reader, 32);
    }
    if (fields & SPKI_HAS_BITS) {
        value.bits = spki_unzigzag(get_sized_number(reader, 64));
    }
    return value;
}

static void put_wide_entry(spki_bit_writer *writer, spk_value entry) {
    spk_root_kind kind = spki_entry_root_kind(entry);
    spki_put_number(writer, kind);
    if (kind == SPK_ROOT_PLAIN) {
        put_wide_value(writer, entry);
    } else {
        spk_root root = spki_root_of_entry(entry);
        put_wide_value(writer, root.place);
        put_wide_value(writer, root.other);
    }
}

/* `other` is dead unless the entry is a pair. */
static spk_root get_wide_parts(spki_bit_reader *reader) {
    spk_root parts = {.kind = (uint32_t)spki_get_number64(reader, SPK_ROOT_SAVED)};
    parts.place = get_wide_value(reader);
    if (parts.kind != SPK_ROOT_PLAIN) {
        parts.other = get_wide_value(reader);
    }
    return parts;
}

static uint64_t wide_entry_at(const spki_layout *layout, uint32_t distance) {
    return layout->pcs_at - (uint64_t)distance * 8;
}

/* ---- Writing ---- */

/* One large payload would widen every entry, so a few such entries are better made wide. */
static unsigned choose_payload_width(const uint32_t *count_by_width, unsigned widest,
                                     uint64_t count, uint64_t wide_count) {
    unsigned best = widest;
    uint64_t best_bits = UINT64_MAX;
    for (unsigned width = widest; width > 0; width--) {
        uint64_t wide_bytes = wide_count * USUAL_WIDE_ENTRY_BYTES;
        uint64_t bits = count * SPKI_MAX(width, spki_width(wide_bytes)) + wide_bytes * 8;
        if (bits < best_bits) {
            best = width;
            best_bits = bits;
        }
        wide_count += count_by_width[width];
    }
    return best;
}

/* Writes the wide entries, and gives each its distance from their end. */
static void plan_wide_entries(const spk_value *entries, spki_dictionary_plan *plan) {
    spki_code *codes = plan->codes.items;
    for (size_t i = 0; i < plan->codes.count; i++) {
        spki_bit_writer writer;
        if (codes[i].tag == STANDARD_WIDE_TAG &&
            spki_stream_begin(&plan->wide, MOST_WIDE_ENTRY_BITS, &writer)) {
            codes[i].payload = (uint32_t)spk_stream_data_size(&plan->wide);
            put_wide_entry(&writer, entries[i]);
            spki_stream_end(&plan->wide, &writer);
            spki_finish_group(&plan->wide);
        }
    }
    for (size_t i = 0; i < plan->codes.count; i++) {
        if (codes[i].tag == STANDARD_WIDE_TAG) {
            codes[i].payload = (uint32_t)spk_stream_data_size(&plan->wide) - codes[i].payload;
        }
    }
}

bool spki_plan_dictionary(const spk_allocator *allocator, const spki_draft *draft,
                          spki_layout *layout, spki_dictionary_plan *plan) {
    size_t count = draft->dictionary.count;
    if (!SPKI_RESERVE(allocator, plan->codes, count)) {
        return false;
    }
    plan->codes.count = count;
    spk_stream_reset(&plan->wide);
    spki_code *codes = plan->codes.items;
    uint32_t count_by_width[SHORT_PAYLOAD_BITS + 1] = {0};
    uint32_t wide_count = 0;
    uint32_t payloads = 0;
    for (size_t i = 0; i < count; i++) {
        codes[i] = find_standard_code(draft->dictionary.items[i]);
        count_by_width[spki_width(codes[i].payload)]++;
        wide_count += codes[i].tag == STANDARD_WIDE_TAG;
        payloads |= codes[i].payload;
    }
    unsigned width = choose_payload_width(count_by_width, spki_width(payloads), count, wide_count);
    uint32_t tags = 0;
    for (size_t i = 0; i < count; i++) {
        if (codes[i].payload >> width) {
            codes[i].tag = STANDARD_WIDE_TAG;
            wide_count++;
        }
        tags |= codes[i].tag;
    }
    if (wide_count) {
        plan_wide_entries(draft->dictionary.items, plan);
    }
    layout->dictionary_count = (uint32_t)count;
    layout->tag_width = SPKI_MAX(spki_width(tags), SPKI_LEAST_TAG_WIDTH);
    layout->payload_width = SPKI_MAX(width, spki_width(spk_stream_data_size(&plan->wide)));
    return plan->wide.status == SPK_OK;
}

void spki_put_dictionary(spki_bit_writer *writer, const spki_dictionary_plan *plan,
                         const spki_layout *layout) {
    spki_bit_writer out = *writer;
    for (size_t i = 0; i < layout->dictionary_count; i++) {
        spki_code code = plan->codes.items[i];
        spki_put(&out, code.tag | (uint64_t)code.payload << layout->tag_width,
                 (unsigned)layout->code_width);
    }
    *writer = out;
}

/* ---- Reading ---- */

SPKI_INLINE spki_code get_code(const spki_layout *layout, uint64_t index) {
    uint64_t word = spki_load(&layout->span, spki_code_at(layout, index));
    return (spki_code){(uint32_t)(word & layout->tag_mask),
                       (uint32_t)spki_payload_of(layout, word)};
}

static SPKI_NOINLINE spk_value get_wide_entry(const spki_layout *layout, uint32_t distance) {
    spki_bit_reader reader = spki_reader_at(&layout->span, wide_entry_at(layout, distance));
    spk_root parts = get_wide_parts(&reader);
    return parts.kind == SPK_ROOT_PLAIN ? parts.place
                                        : spki_pair_entry(parts.kind, parts.place, parts.other);
}

spk_value spki_get_entry(const spki_layout *layout, uint64_t index) {
    spki_code code = get_code(layout, index);
    const uint8_t *tag = spki_tag_at(layout, code.tag);
    return SPKI_LIKELY(tag[0] < SPKI_QUICK_FORM_COUNT)
               ? spki_quick_value(tag[0], tag[1], code.payload)
               : get_wide_entry(layout, code.payload);
}

bool spki_names_a_node(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    uint32_t index = 0;
    while (index < layout->dictionary_count && spki_get_entry(layout, index).kind != SPK_NODE) {
        index++;
    }
    return index < layout->dictionary_count;
}

/* ---- Checking ---- */

SPKI_COLD const char *spki_check_dictionary(const spki_layout *layout, uint64_t wide_at,
                                            uint8_t *uses) {
    spki_bit_reader wide = spki_reader_at(&layout->span, wide_at);
    for (uint32_t i = 0; i < layout->dictionary_count; i++) {
        spki_code code = get_code(layout, i);
        bool is_wide = spki_tag_at(layout, code.tag)[0] == FORM_WIDE;
        if (is_wide && wide_entry_at(layout, code.payload) != wide.at) {
            return "a wide value is out of place: the blob may be cut short, or too long";
        }
        spk_root parts =
            is_wide ? get_wide_parts(&wide) : (spk_root){.place = spki_get_entry(layout, i)};
        wide.at = spki_align_to_pcs(layout, wide.at);
        if (wide.overflowed || (!is_wide && code.payload >> SHORT_PAYLOAD_BITS)) {
            return "a value has a number that is too large";
        }
        const char *fault = parts.kind == SPK_ROOT_PLAIN
                                ? spki_check_value(parts.place)
                                : spki_check_root(parts.kind, parts.place, parts.other);
        if (fault) {
            return fault;
        }
        uses[i] = (uint8_t)((parts.kind == SPK_ROOT_PLAIN ? SPKI_USE_VALUE : 0) |
                            (spki_is_place(parts.place) ? SPKI_USE_ROOT : 0) |
                            (parts.kind == SPK_ROOT_DERIVED ? SPKI_USE_DERIVED : 0));
    }
    return wide.at == layout->pcs_at ? NULL : "the blob is cut short, or too long";
}
