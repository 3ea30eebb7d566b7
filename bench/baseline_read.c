#include "baseline_bytes.h"

#include <string.h>

/* In a VM the bias is a constant, so each read is compiled once for each. */
#define WITH_BIAS(unit, function, ...)                                                             \
    ((unit)->dialect.bias ? function(1, __VA_ARGS__) : function(0, __VA_ARGS__))

/* ---- Places ---- */

/* The first half of an spk_value, so that one multiplication and one store make a place. */
typedef union value_head {
    struct {
        uint8_t kind, type;
        uint16_t reg;
        int32_t offset;
    } fields;
    uint64_t word;
} value_head;

typedef struct place_form {
    value_head first, step;
} place_form;

#define STACK_FORM(type)                                                                           \
    {                                                                                              \
        .first.fields = {SPK_STACK, type, 0, 0}, .step.fields = { 0, 0, 0, HOTSPOT_SLOT_SIZE }     \
    }
#define REG_FORM(type)                                                                             \
    {                                                                                              \
        .first.fields = {SPK_REG, type, 0, 0}, .step.fields = { 0, 0, 1, 0 }                       \
    }
#define LOCATION_FORMS(FORM)                                                                       \
    FORM(SPK_WORD), FORM(SPK_REF), FORM(SPK_I32), FORM(SPK_I64), FORM(SPK_F32), FORM(SPK_F64),     \
        FORM(SPK_HOTSPOT_VECTOR), FORM(SPK_ADDR), FORM(SPK_CREF)
#define ROOT_FORMS(FORM) FORM(SPK_REF), FORM(SPK_CREF), FORM(SPK_WORD), FORM(SPK_REF)

SPKI_INLINE void put_place(spk_value *out, const place_form *form, uint32_t place) {
    uint64_t word = form->first.word + form->step.word * place;
    memcpy(out, &word, sizeof word);
    out->bits = 0;
}

SPKI_INLINE void take_location(unsigned bias, const uint8_t **at, spk_value *out) {
    static const place_form forms[32] = {[1] = LOCATION_FORMS(STACK_FORM),
                                         [HOTSPOT_IN_REGISTER + 1] = LOCATION_FORMS(REG_FORM)};
    uint32_t location = take_integer(bias, at);
    put_place(out, &forms[location & 31], location >> HOTSPOT_PLACE_SHIFT);
}

/* ---- Roots ---- */

SPKI_INLINE void put_map_place(spk_value *out, uint32_t kind, uint32_t place, uint32_t first_slot) {
    static const place_form forms[] = {ROOT_FORMS(REG_FORM), ROOT_FORMS(STACK_FORM)};
    uint32_t on_stack = place >= first_slot;
    put_place(out, &forms[on_stack * 4 + kind], place - (first_slot & (0U - on_stack)));
}

SPKI_INLINE size_t read_roots(unsigned bias, const baseline_unit *unit, uint32_t pc,
                              spk_root *out) {
    const uint8_t *pairs = unit->pcs + unit->maps_offset + HOTSPOT_MAPS_HEADER_SIZE;
    size_t map_count = spki_load_le32(pairs - HOTSPOT_MAPS_HEADER_SIZE);
    const uint8_t *pair = find_row(pairs, map_count, HOTSPOT_MAP_PAIR_SIZE, pc);
    if (!pair) {
        return 0;
    }
    const uint8_t *at = pairs + map_count * HOTSPOT_MAP_PAIR_SIZE + spki_load_le32(pair + 4);
    size_t count = spki_load_le32(at);
    uint32_t first_slot = unit->first_stack_slot;
    at += unit->dialect.map_header_size;
    for (spk_root *root = out; root < out + count; root++) {
        uint32_t entry = take_integer(bias, &at);
        uint32_t kind = entry & 3;
        *root = (spk_root){0};
        put_map_place(&root->place, kind, entry >> 2, first_slot);
        if (SPKI_UNLIKELY(kind >= HOTSPOT_SAVED)) {
            root->kind = kind == HOTSPOT_SAVED ? SPK_ROOT_SAVED : SPK_ROOT_DERIVED;
            put_map_place(&root->other, kind, take_integer(bias, &at), first_slot);
        }
    }
    return count;
}

size_t baseline_read_roots(const baseline_unit *unit, uint32_t pc, spk_root *out) {
    return WITH_BIAS(unit, read_roots, unit, pc, out);
}

/* ---- The inline chain ---- */

SPKI_INLINE size_t read_chain(unsigned bias, const baseline_unit *unit, uint32_t pc,
                              spk_call *out) {
    const uint8_t *row = find_row(unit->pcs, unit->row_count, HOTSPOT_ROW_SIZE, pc);
    const uint8_t *scopes = baseline_scopes(unit);
    size_t count = 0;
    for (uint32_t offset = row ? spki_load_le32(row + 4) : 0; offset; count++) {
        const uint8_t *at = scopes + offset;
        offset = take_integer(bias, &at);
        out[count].method = take_integer(bias, &at);
        out[count].position = (int32_t)(take_integer(bias, &at) - 1);
    }
    return count;
}

size_t baseline_read_chain(const baseline_unit *unit, uint32_t pc, spk_call *out) {
    return WITH_BIAS(unit, read_chain, unit, pc, out);
}

/* ---- Frames ---- */

typedef struct frame_reader {
    const baseline_unit *unit;
    site_answer *out;
    spk_value *next_arg;
} frame_reader;

static const uint8_t *take_any_value(frame_reader *reader, const uint8_t *at, spk_value *out);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a site has nodes, which the loader bounds */
static const uint8_t *take_node(frame_reader *reader, const uint8_t *at, uint32_t code) {
    unsigned bias = reader->unit->dialect.bias;
    site_answer *out = reader->out;
    bool is_select = code == HOTSPOT_SELECT;
    out->node_ids[out->node_count] = take_integer(bias, &at);
    spk_node *node = &out->nodes[out->node_count++];
    node->op = is_select ? SPK_OP_SELECT : SPK_OP_OBJECT;
    node->tag = code == HOTSPOT_BOX ? SPK_HOTSPOT_BOX : 0;
    if (!is_select && reader->unit->dialect.objects_say_if_root && !*at++) {
        node->tag |= SPK_HOTSPOT_NOT_ROOT;
    }
    spk_value *args = reader->next_arg;
    uint32_t leading = is_select ? 2 : 1;
    for (uint32_t i = 0; i < leading; i++) {
        at = take_any_value(reader, at, &args[i]);
    }
    node->args.count = leading + take_integer(bias, &at);
    reader->next_arg += node->args.count;
    for (uint32_t i = leading; i < node->args.count; i++) {
        at = take_any_value(reader, at, &args[i]);
    }
    return at;
}

/* NOLINTNEXTLINE(misc-no-recursion): see take_node */
static const uint8_t *take_any_value(frame_reader *reader, const uint8_t *at, spk_value *out) {
    unsigned bias = reader->unit->dialect.bias;
    uint32_t code = *at++ - bias;
    uint64_t first;
    uint32_t node = 0;
    switch (code) {
    case HOTSPOT_LOCATION: take_location(bias, &at, out); break;
    case HOTSPOT_INT:
        first = spki_hotspot_unzigzag(take_integer(bias, &at));
        *out = spk_const(SPK_I32, (uint64_t)(int32_t)first);
        break;
    case HOTSPOT_LITERAL: *out = spk_literal(SPK_REF, take_integer(bias, &at)); break;
    case HOTSPOT_LONG:
        first = spki_hotspot_unzigzag(take_integer(bias, &at));
        *out = spk_const(SPK_I64,
                         (uint64_t)spki_hotspot_unzigzag(take_integer(bias, &at)) << 32 | first);
        break;
    case HOTSPOT_DOUBLE:
        first = spki_hotspot_reverse_bits(take_integer(bias, &at));
        *out = spk_const(SPK_F64, first << 32 | spki_hotspot_reverse_bits(take_integer(bias, &at)));
        break;
    case HOTSPOT_MARKER: *out = spk_marker(0); break;
    case HOTSPOT_OBJECT_ID:
        first = take_integer(bias, &at);
        while (node < reader->out->node_count && reader->out->node_ids[node] != first) {
            node++;
        }
        *out = spk_node_ref(node);
        break;
    default:
        *out = spk_node_ref((uint32_t)reader->out->node_count);
        return take_node(reader, at, code);
    }
    return at;
}

SPKI_INLINE uint32_t read_values(unsigned bias, frame_reader *reader, const uint8_t *at,
                                 spk_value *out) {
    uint32_t count = take_integer(bias, &at);
    for (spk_value *end = out + count; out < end; out++) {
        if (SPKI_LIKELY(*at == HOTSPOT_LOCATION + bias)) {
            at++;
            take_location(bias, &at, out);
        } else {
            at = take_any_value(reader, at, out);
        }
    }
    return count;
}

SPKI_INLINE uint32_t read_monitors(unsigned bias, frame_reader *reader, const uint8_t *at,
                                   spk_monitor *out) {
    uint32_t count = take_integer(bias, &at);
    for (uint32_t i = 0; i < count; i++) {
        take_location(bias, &at, &out[i].lock);
        at = take_any_value(reader, at, &out[i].owner);
        out[i].eliminated = *at++;
    }
    return count;
}

SPKI_INLINE void read_frames(unsigned bias, const baseline_unit *unit, uint32_t pc,
                             site_answer *out) {
    const uint8_t *row = find_row(unit->pcs, unit->row_count, HOTSPOT_ROW_SIZE, pc);
    const uint8_t *scopes = baseline_scopes(unit);
    frame_reader reader = {unit, out, out->args};
    spk_frame *frame = out->frames;
    spk_value *values = out->values;
    spk_monitor *monitors = out->monitors;
    out->node_count = 0;
    if (SPKI_UNLIKELY(row && spki_load_le32(row + 8))) {
        read_values(bias, &reader, scopes + spki_load_le32(row + 8), values);
    }
    for (uint32_t offset = row ? spki_load_le32(row + 4) : 0; offset; frame++) {
        const uint8_t *at = scopes + offset;
        offset = take_integer(bias, &at);
        frame->method = take_integer(bias, &at);
        frame->position = (int32_t)(take_integer(bias, &at) - 1);
        frame->flags = 0;
        uint32_t locals = take_integer(bias, &at);
        uint32_t stack = take_integer(bias, &at);
        uint32_t locks = take_integer(bias, &at);
        uint32_t count = locals ? read_values(bias, &reader, scopes + locals, values) : 0;
        frame->local_count = count;
        count += stack ? read_values(bias, &reader, scopes + stack, values + count) : 0;
        frame->values.count = count;
        values += count;
        frame->monitors.count = locks ? read_monitors(bias, &reader, scopes + locks, monitors) : 0;
        monitors += frame->monitors.count;
    }
    out->frame_count = (size_t)(frame - out->frames);
}

void baseline_read_frames(const baseline_unit *unit, uint32_t pc, site_answer *out) {
    WITH_BIAS(unit, read_frames, unit, pc, out);
}
