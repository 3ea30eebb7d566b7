#include "format/dictionary.h"

/* clang-format off */
#define REG_TAG(T) {{.kind = SPK_REG, .type = (T)}, {.reg = 1}}
#define INDEX_TAG(K, T) {{.kind = (K), .type = (T)}, {.index = 1}}
#define CONST_TAG(T, BASE) {{.kind = SPK_CONST, .type = (T), .bits = (BASE)}, {.bits = 1}}
/* 0, S, 2S ... and -S, -2S ... */
#define ABOVE_TAG(T, S) {{.kind = SPK_STACK, .type = (T)}, {.offset = (S)}}
#define BELOW_TAG(T, S) {{.kind = SPK_STACK, .type = (T), .offset = -(S)}, {.offset = (S)}}

/* The commonest first, because a unit's tags are only as wide as its last one needs. */
const spki_tag spki_tags[SPKI_TAG_COUNT] = {
    ABOVE_TAG(SPK_REF, 8),  REG_TAG(SPK_REF),       INDEX_TAG(SPK_LITERAL, SPK_REF), REG_TAG(SPK_I32),
    ABOVE_TAG(SPK_WORD, 4), CONST_TAG(SPK_I32, 0),  BELOW_TAG(SPK_REF, 8),  {{0}, {0}}, /* wide */
    ABOVE_TAG(SPK_CREF, 4), REG_TAG(SPK_CREF),      REG_TAG(SPK_I64),       ABOVE_TAG(SPK_I64, 8),
    ABOVE_TAG(SPK_I32, 4),  INDEX_TAG(SPK_NODE, 0), CONST_TAG(SPK_I64, 0),  CONST_TAG(SPK_I32, UINT64_MAX),
    REG_TAG(SPK_F64),       ABOVE_TAG(SPK_F64, 8),  REG_TAG(SPK_F32),       ABOVE_TAG(SPK_F32, 4),
    REG_TAG(SPK_BOOL),      ABOVE_TAG(SPK_BOOL, 4), REG_TAG(SPK_U32),       ABOVE_TAG(SPK_U32, 4),
    REG_TAG(SPK_WORD),      ABOVE_TAG(SPK_REF, 4),  CONST_TAG(SPK_REF, 0),  INDEX_TAG(SPK_MARKER, 0),
    BELOW_TAG(SPK_WORD, 4), BELOW_TAG(SPK_I32, 4),  BELOW_TAG(SPK_I64, 8),  BELOW_TAG(SPK_F64, 8),
};
/* clang-format on */

enum {
    TAGGED_PAYLOAD_BITS = 16,
    KIND_BITS = 3,
    OFFSET_LOW_BITS = 3, /* nearly always zero */
    NUMBER_WIDTH_ORDER = 4,
    MOST_WIDE_ENTRY_BITS = 320,
    USUAL_WIDE_ENTRY_BYTES = 4
};

/* ---- The fields of each kind ---- */

enum { HAS_TYPE = 1, HAS_REG = 2, HAS_OFFSET = 4, HAS_INDEX = 8, HAS_BITS = 16 };

static const uint8_t kind_fields[] = {
    [SPK_REG] = HAS_TYPE | HAS_REG,
    [SPK_STACK] = HAS_TYPE | HAS_OFFSET,
    [SPK_MEM] = HAS_TYPE | HAS_REG | HAS_OFFSET,
    [SPK_ADDRESS] = HAS_TYPE | HAS_REG | HAS_OFFSET,
    [SPK_CONST] = HAS_TYPE | HAS_BITS,
    [SPK_LITERAL] = HAS_TYPE | HAS_INDEX,
    [SPK_NODE] = HAS_INDEX,
    [SPK_MARKER] = HAS_INDEX,
};

const char *spki_check_value(spk_value value) {
    if (value.kind == SPK_DEAD || value.kind > SPK_MARKER) {
        return "a value is of no known kind";
    }
    if (value.type > SPK_V512 && value.type < SPK_FIRST_HOST_TYPE) {
        return "a value has one of the reserved types 16 to 31";
    }
    unsigned fields = kind_fields[value.kind];
    unsigned set = (value.type ? HAS_TYPE : 0U) | (value.reg ? HAS_REG : 0U) |
                   (value.index && !(fields & HAS_OFFSET) ? HAS_INDEX : 0U) |
                   (value.bits ? HAS_BITS : 0U);
    return set & ~fields ? "a value sets a field that its kind does not use" : NULL;
}

const char *spki_check_pair(spk_root_kind kind, spk_value place, spk_value other) {
    if (!spki_is_place(place)) {
        return "a root must be a place: reg, stack or mem";
    }
    if (kind == SPK_ROOT_DERIVED ? !spki_is_place(other) : other.kind != SPK_REG) {
        return kind == SPK_ROOT_DERIVED ? "a derived root's base must be a place: reg, stack or mem"
                                        : "a saved register must be a reg value";
    }
    const char *fault = spki_check_value(place);
    return fault ? fault : spki_check_value(other);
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
    unsigned fields = kind_fields[value.kind];
    spki_put(writer, value.kind - 1U, KIND_BITS);
    if (fields & HAS_TYPE) {
        bool is_host_type = value.type > SPK_V512;
        spki_put(writer, is_host_type, 1);
        spki_put(writer, value.type, is_host_type ? 8 : 4);
    }
    if (fields & HAS_REG) {
        spki_put_scaled(writer, value.reg, 3);
    }
    if (fields & HAS_OFFSET) {
        int32_t low = (int32_t)(value.index & spki_mask(OFFSET_LOW_BITS));
        spki_put_number(writer, spki_zigzag((uint64_t)((value.offset - low) / 8)));
        spki_put_number(writer, (uint64_t)low);
    }
    if (fields & (HAS_INDEX | HAS_BITS)) {
        put_sized_number(writer, fields & HAS_INDEX ? value.index : spki_zigzag(value.bits));
    }
}

static spk_value get_wide_value(spki_bit_reader *reader) {
    spk_value value = spk_dead();
    value.kind = (uint8_t)(spki_get(reader, KIND_BITS) + 1);
    unsigned fields = kind_fields[value.kind];
    if (fields & HAS_TYPE) {
        bool is_host_type = spki_get(reader, 1);
        value.type = (uint8_t)spki_get(reader, is_host_type ? 8 : 4);
    }
    if (fields & HAS_REG) {
        uint32_t reg = spki_get_scaled(reader, 3);
        reader->overflowed |= reg > UINT16_MAX;
        value.reg = (uint16_t)reg;
    }
    if (fields & HAS_OFFSET) {
        uint64_t high = spki_unzigzag(spki_get_number64(reader, UINT32_MAX >> OFFSET_LOW_BITS));
        value.index = (uint32_t)(high << OFFSET_LOW_BITS | spki_get_number64(reader, 7));
    }
    if (fields & HAS_INDEX) {
        value.index = (uint32_t)get_sized_number(reader, 32);
    }
    if (fields & HAS_BITS) {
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

spk_value spki_get_wide_entry(const spki_layout *layout, uint32_t distance) {
    spki_bit_reader reader = spki_reader_at(&layout->span, wide_entry_at(layout, distance));
    spk_root parts = get_wide_parts(&reader);
    return parts.kind == SPK_ROOT_PLAIN ? parts.place
                                        : spki_pair_entry(parts.kind, parts.place, parts.other);
}

/* ---- The table ---- */

static spki_dictionary_code find_code(spk_value entry) {
    /* No entry is all zeros, so none matches the wide tag. */
    for (uint32_t i = 0; i < SPKI_TAG_COUNT; i++) {
        const spki_tag *tag = &spki_tags[i];
        uint64_t head = spki_head_of(entry) ^ spki_head_of(tag->base);
        uint64_t bits = entry.bits ^ tag->base.bits;
        uint64_t head_step = spki_head_of(tag->step);
        uint64_t most = spki_mask(TAGGED_PAYLOAD_BITS);
        if (((head & ~(head_step * most)) | (bits & ~(tag->step.bits * most))) == 0) {
            uint64_t payload = bits | head >> spki_lowest_bit(head_step | (uint64_t)1 << 63);
            return (spki_dictionary_code){i, (uint32_t)payload};
        }
    }
    return (spki_dictionary_code){SPKI_WIDE_TAG, 0};
}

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
    spki_dictionary_code *codes = plan->codes.items;
    for (size_t i = 0; i < plan->codes.count; i++) {
        spki_bit_writer writer;
        if (codes[i].tag == SPKI_WIDE_TAG &&
            spki_stream_begin(&plan->wide, MOST_WIDE_ENTRY_BITS, &writer)) {
            codes[i].payload = (uint32_t)spk_stream_data_size(&plan->wide);
            put_wide_entry(&writer, entries[i]);
            spki_stream_end(&plan->wide, &writer);
            spki_finish_group(&plan->wide);
        }
    }
    for (size_t i = 0; i < plan->codes.count; i++) {
        if (codes[i].tag == SPKI_WIDE_TAG) {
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
    spki_dictionary_code *codes = plan->codes.items;
    uint32_t count_by_width[TAGGED_PAYLOAD_BITS + 1] = {0};
    uint32_t wide_count = 0;
    uint32_t payloads = 0;
    for (size_t i = 0; i < count; i++) {
        codes[i] = find_code(draft->dictionary.items[i]);
        count_by_width[spki_width(codes[i].payload)]++;
        wide_count += codes[i].tag == SPKI_WIDE_TAG;
        payloads |= codes[i].payload;
    }
    unsigned width = choose_payload_width(count_by_width, spki_width(payloads), count, wide_count);
    uint32_t tags = 0;
    for (size_t i = 0; i < count; i++) {
        if (codes[i].payload >> width) {
            codes[i].tag = SPKI_WIDE_TAG;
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
        spki_dictionary_code code = plan->codes.items[i];
        spki_put(&out, code.tag | (uint64_t)code.payload << layout->tag_width,
                 (unsigned)layout->code_width);
    }
    *writer = out;
}

const char *spki_check_dictionary(const spki_layout *layout, uint64_t wide_at, uint8_t *uses) {
    spki_bit_reader wide = spki_reader_at(&layout->span, wide_at);
    for (uint32_t i = 0; i < layout->dictionary_count; i++) {
        spki_dictionary_code code = spki_get_code(layout, i);
        spk_root parts = {.place = spki_tagged_value(code)};
        if (code.tag == SPKI_WIDE_TAG) {
            if (wide_entry_at(layout, code.payload) != wide.at) {
                return "a wide value is out of place: the blob may be cut short, or too long";
            }
            parts = get_wide_parts(&wide);
            wide.at = spki_align_to_pcs(layout, wide.at);
        }
        if (wide.overflowed || (code.tag != SPKI_WIDE_TAG && code.payload >> TAGGED_PAYLOAD_BITS)) {
            return "a value has a number that is too large";
        }
        const char *fault = parts.kind == SPK_ROOT_PLAIN
                                ? spki_check_value(parts.place)
                                : spki_check_pair(parts.kind, parts.place, parts.other);
        if (fault) {
            return fault;
        }
        uses[i] = (uint8_t)((parts.kind == SPK_ROOT_PLAIN ? SPKI_USE_VALUE : 0) |
                            (spki_is_place(parts.place) ? SPKI_USE_ROOT : 0) |
                            (parts.kind == SPK_ROOT_DERIVED ? SPKI_USE_DERIVED : 0));
    }
    return wide.at == layout->pcs_at ? NULL : "the blob is cut short, or too long";
}

bool spki_names_a_node(const spki_layout *layout) {
    uint32_t index = 0;
    while (index < layout->dictionary_count && spki_get_entry(layout, index).kind != SPK_NODE) {
        index++;
    }
    return index < layout->dictionary_count;
}
