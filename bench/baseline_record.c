#include "baseline.h"
#include "baseline_groups.h"

#include <stdlib.h>

enum {
    MAX_VALUE_SIZE = 1 + 2 * HOTSPOT_INTEGER_BYTES,
    MAX_HEAD_SIZE = 48, /* of a scope, a list or a definition, with room to load a word after it */
    MAP_ALIGNMENT = 8
};

struct baseline_recorder {
    baseline_sharing sharing;
    baseline_unit unit;
    uint8_t location_types[256]; /* HotSpot's number for each of our types */
    SPKI_ARRAY(uint8_t) pcs, scopes, pairs, maps;
    baseline_groups groups;
    size_t last_map, last_map_size, empty_map; /* offsets in `maps`; SIZE_MAX for none */

    const spki_ir *ir;
    const spki_ir_node *nodes; /* of the site in progress */
    SPKI_ARRAY(bool) defined;
};

baseline_recorder *baseline_recorder_create(baseline_sharing sharing) {
    static const uint8_t types[] = HOTSPOT_LOCATION_TYPES;
    baseline_recorder *recorder = bench_allocate(1, sizeof *recorder);
    recorder->sharing = sharing;
    for (size_t i = 1; i < SPKI_COUNT_OF(types); i++) {
        recorder->location_types[types[i]] = (uint8_t)i;
    }
    return recorder;
}

void baseline_recorder_destroy(baseline_recorder *recorder) {
    free(recorder->pcs.items);
    free(recorder->scopes.items);
    free(recorder->pairs.items);
    free(recorder->maps.items);
    free(recorder->groups.list.items);
    free(recorder->groups.slots.items);
    free(recorder->defined.items);
    free(recorder);
}

/* ---- Integers ---- */

SPKI_INLINE uint8_t *put32(uint8_t *out, uint32_t number) {
    const uint8_t bytes[] = {(uint8_t)number, (uint8_t)(number >> 8), (uint8_t)(number >> 16),
                             (uint8_t)(number >> 24)};
    return (uint8_t *)memcpy(out, bytes, sizeof bytes) + sizeof bytes;
}

SPKI_INLINE uint8_t *put_integer(unsigned bias, uint8_t *out, uint32_t number) {
    uint32_t limit = HOTSPOT_FIRST_LONG_BYTE - bias;
    for (unsigned i = 1; SPKI_UNLIKELY(number >= limit) && i < HOTSPOT_INTEGER_BYTES; i++) {
        *out++ = (uint8_t)(HOTSPOT_FIRST_LONG_BYTE + ((number - limit) & 63));
        number = (number - limit) >> 6;
    }
    *out = (uint8_t)(number + bias);
    return out + 1;
}

static uint32_t zigzag(uint32_t bits) {
    return bits << 1 ^ (0U - (bits >> 31));
}

/* ---- Values ---- */

/* For a dead value, a register or a stack slot. The fields that a kind does not use are zero. */
SPKI_INLINE uint32_t location_of(const baseline_recorder *recorder, const spk_value *value) {
    uint32_t place = value->reg + value->index / HOTSPOT_SLOT_SIZE;
    uint32_t type = recorder->location_types[value->type] - (value->kind == SPK_DEAD ? 1U : 0U);
    return place << HOTSPOT_PLACE_SHIFT | (value->kind & SPK_REG) * HOTSPOT_IN_REGISTER | type;
}

static uint8_t *put_any_value(baseline_recorder *recorder, uint8_t *out, const spk_value *value);

/* NOLINTNEXTLINE(misc-no-recursion): as deep as a site has nodes, which the loader bounds */
static uint8_t *put_node(baseline_recorder *recorder, uint8_t *out, uint32_t index) {
    unsigned bias = recorder->unit.dialect.bias;
    if (recorder->defined.items[index]) {
        return put_integer(bias, put_integer(bias, out, HOTSPOT_OBJECT_ID), index);
    }
    recorder->defined.items[index] = true;
    const spki_ir_node *node = &recorder->nodes[index];
    bool is_select = node->op == SPK_OP_SELECT;
    uint32_t object_code = node->tag & SPK_HOTSPOT_BOX ? HOTSPOT_BOX : HOTSPOT_OBJECT;
    out = put_integer(bias, out, is_select ? HOTSPOT_SELECT : object_code);
    out = put_integer(bias, out, index);
    if (!is_select && recorder->unit.dialect.objects_say_if_root) {
        *out++ = !(node->tag & SPK_HOTSPOT_NOT_ROOT);
    }
    uint32_t leading = is_select ? 2 : 1;
    for (uint32_t i = 0; i < node->args.count; i++) {
        out = put_any_value(recorder, out, &recorder->ir->values.items[node->args.first + i]);
        if (i + 1 == leading) {
            out = put_integer(bias, out, node->args.count - leading);
        }
    }
    return out;
}

/* NOLINTNEXTLINE(misc-no-recursion): see put_node */
static uint8_t *put_any_value(baseline_recorder *recorder, uint8_t *out, const spk_value *value) {
    unsigned bias = recorder->unit.dialect.bias;
    uint32_t low = (uint32_t)value->bits, high = (uint32_t)(value->bits >> 32);
    switch (value->kind) {
    case SPK_NODE: return put_node(recorder, out, value->index);
    case SPK_MARKER: return put_integer(bias, out, HOTSPOT_MARKER);
    case SPK_LITERAL:
        return put_integer(bias, put_integer(bias, out, HOTSPOT_LITERAL), value->index);
    case SPK_CONST: break;
    default:
        out = put_integer(bias, out, HOTSPOT_LOCATION);
        return put_integer(bias, out, location_of(recorder, value));
    }
    if (value->type == SPK_I32) {
        return put_integer(bias, put_integer(bias, out, HOTSPOT_INT), zigzag(low));
    }
    if (value->type == SPK_I64) {
        out = put_integer(bias, put_integer(bias, out, HOTSPOT_LONG), zigzag(low));
        return put_integer(bias, out, zigzag(high));
    }
    out =
        put_integer(bias, put_integer(bias, out, HOTSPOT_DOUBLE), spki_hotspot_reverse_bits(high));
    return put_integer(bias, out, spki_hotspot_reverse_bits(low));
}

/* ---- Groups: each function returns its group's offset ---- */

SPKI_INLINE uint8_t *begin_group(baseline_recorder *recorder, size_t most_bytes) {
    BENCH_RESERVE(recorder->scopes, recorder->scopes.count + most_bytes + MAX_HEAD_SIZE);
    return recorder->scopes.items + recorder->scopes.count;
}

SPKI_INLINE uint32_t end_group(baseline_recorder *recorder, const uint8_t *end) {
    const uint8_t *stream = recorder->scopes.items;
    uint32_t start = (uint32_t)recorder->scopes.count;
    baseline_group group = {0, start, (uint32_t)(end - stream) - start};
    uint32_t offset = recorder->sharing == BASELINE_SORTED
                          ? share_sorted(&recorder->groups, stream, group)
                          : share_hashed(&recorder->groups, stream, group);
    recorder->scopes.count += offset == start ? group.size : 0;
    return offset;
}

static uint32_t write_pool(baseline_recorder *recorder, spki_ir_span nodes) {
    recorder->nodes = &recorder->ir->nodes.items[nodes.first];
    BENCH_RESERVE(recorder->defined, nodes.count);
    memset(recorder->defined.items, 0, nodes.count);
    size_t most_bytes = 0;
    for (uint32_t i = 0; i < nodes.count; i++) {
        most_bytes += MAX_HEAD_SIZE + (size_t)recorder->nodes[i].args.count * MAX_VALUE_SIZE;
    }
    uint8_t *out = begin_group(recorder, most_bytes);
    out = put_integer(recorder->unit.dialect.bias, out, nodes.count);
    for (uint32_t i = 0; i < nodes.count; i++) {
        out = put_node(recorder, out, i);
    }
    return end_group(recorder, out);
}

SPKI_INLINE uint32_t write_values(unsigned bias, baseline_recorder *recorder, spki_ir_span span) {
    if (span.count == 0) {
        return 0;
    }
    const spk_value *value = &recorder->ir->values.items[span.first];
    uint8_t *out = begin_group(recorder, (size_t)span.count * MAX_VALUE_SIZE);
    out = put_integer(bias, out, span.count);
    for (const spk_value *end = value + span.count; value < end; value++) {
        if (value->kind == SPK_DEAD) {
            out[0] = out[1] = (uint8_t)bias;
            out += 2;
        } else if (SPKI_LIKELY(value->kind <= SPK_STACK)) {
            uint32_t location = location_of(recorder, value);
            *out = (uint8_t)(HOTSPOT_LOCATION + bias);
            out = put_integer(bias, out + 1, location);
        } else {
            out = put_any_value(recorder, out, value);
        }
    }
    return end_group(recorder, out);
}

static uint32_t write_monitors(baseline_recorder *recorder, spki_ir_span span) {
    unsigned bias = recorder->unit.dialect.bias;
    uint8_t *out = begin_group(recorder, (size_t)span.count * 2 * MAX_VALUE_SIZE);
    out = put_integer(bias, out, span.count);
    for (uint32_t i = 0; i < span.count; i++) {
        const spk_monitor *monitor = &recorder->ir->monitors.items[span.first + i];
        out = put_integer(bias, out, location_of(recorder, &monitor->lock));
        out = put_any_value(recorder, out, &monitor->owner);
        *out++ = monitor->eliminated;
    }
    return end_group(recorder, out);
}

SPKI_INLINE uint32_t write_scope(unsigned bias, baseline_recorder *recorder, uint32_t caller,
                                 const spki_ir_frame *frame) {
    uint32_t locals = write_values(bias, recorder, frame->locals);
    uint32_t stack = write_values(bias, recorder, frame->stack);
    uint32_t monitors = frame->monitors.count ? write_monitors(recorder, frame->monitors) : 0;
    uint8_t *out = put_integer(bias, begin_group(recorder, 0), caller);
    out = put_integer(bias, out, frame->method);
    out = put_integer(bias, out, (uint32_t)frame->position + 1);
    out = put_integer(bias, out, locals);
    out = put_integer(bias, out, stack);
    return end_group(recorder, put_integer(bias, out, monitors));
}

/* ---- Oop maps ---- */

SPKI_INLINE uint32_t map_place(const spk_value *place, uint32_t first_slot) {
    return place->reg + place->index / HOTSPOT_SLOT_SIZE + (place->kind - SPK_REG) * first_slot;
}

/* Returns its offset. Only the empty map and the one before are shared. */
SPKI_INLINE size_t write_map(unsigned bias, baseline_recorder *recorder, spki_ir_span roots) {
    if (roots.count == 0 && recorder->empty_map != SIZE_MAX) {
        return recorder->empty_map;
    }
    size_t offset = recorder->maps.count;
    BENCH_RESERVE(recorder->maps, offset + MAX_HEAD_SIZE + (size_t)roots.count * MAX_VALUE_SIZE);
    uint8_t *map = recorder->maps.items + offset;
    /* A longer header also holds the number of references, and whether any is derived. */
    put32(put32(put32(map, roots.count), roots.count), 0);
    uint8_t *out = map + recorder->unit.dialect.map_header_size;
    uint32_t first_slot = recorder->unit.first_stack_slot;
    for (uint32_t i = 0; i < roots.count; i++) {
        const spk_root *root = &recorder->ir->roots.items[roots.first + i];
        uint32_t entry = map_place(&root->place, first_slot) << 2;
        if (SPKI_LIKELY(root->kind == SPK_ROOT_PLAIN)) {
            out = put_integer(bias, out, entry | (root->place.type == SPK_CREF));
        } else {
            entry |= root->kind == SPK_ROOT_SAVED ? HOTSPOT_SAVED : HOTSPOT_DERIVED;
            out = put_integer(bias, out, entry);
            out = put_integer(bias, out, map_place(&root->other, first_slot));
        }
    }
    size_t size = (size_t)(out - map);
    if (size == recorder->last_map_size &&
        memcmp(recorder->maps.items + recorder->last_map, map, size) == 0) {
        return recorder->last_map;
    }
    memset(out, 0, MAP_ALIGNMENT);
    recorder->maps.count += round_up(size, MAP_ALIGNMENT);
    if (roots.count == 0) {
        return recorder->empty_map = offset;
    }
    recorder->last_map_size = size;
    return recorder->last_map = offset;
}

/* ---- Sites and units ---- */

SPKI_INLINE void add_row(baseline_recorder *recorder, uint32_t pc, uint32_t scope, uint32_t pool,
                         uint32_t flags) {
    BENCH_RESERVE(recorder->pcs, recorder->pcs.count + HOTSPOT_ROW_SIZE);
    uint8_t *row = recorder->pcs.items + recorder->pcs.count;
    recorder->pcs.count += HOTSPOT_ROW_SIZE;
    put32(put32(put32(put32(row, pc), scope), pool), flags);
}

void baseline_begin_unit(baseline_recorder *recorder, const baseline_unit *like) {
    recorder->unit = *like;
    recorder->pcs.count = recorder->scopes.count = recorder->pairs.count = recorder->maps.count = 0;
    recorder->groups.list.count = recorder->last_map_size = 0;
    recorder->empty_map = SIZE_MAX;
    if (recorder->sharing == BASELINE_HASHED) {
        rebuild_slots(&recorder->groups, BASELINE_FIRST_SLOTS);
    }
    BENCH_PUSH(recorder->scopes, HOTSPOT_SCOPES_FIRST_BYTE);
    add_row(recorder, UINT32_MAX, 0, 0, 0);
}

SPKI_INLINE void record_site(unsigned bias, baseline_recorder *recorder, const spki_ir_site *site) {
    uint32_t pool = site->nodes.count ? write_pool(recorder, site->nodes) : 0;
    uint32_t scope = 0;
    for (uint32_t i = 0; i < site->frames.count; i++) {
        const spki_ir_frame *frame = &recorder->ir->frames.items[site->frames.first + i];
        scope = write_scope(bias, recorder, scope, frame);
    }
    if (scope) {
        add_row(recorder, site->pc, scope, pool, site->flags);
    }
    if (site->has_map) {
        size_t offset = write_map(bias, recorder, site->roots);
        BENCH_RESERVE(recorder->pairs, recorder->pairs.count + HOTSPOT_MAP_PAIR_SIZE);
        uint8_t *pair = recorder->pairs.items + recorder->pairs.count;
        recorder->pairs.count += HOTSPOT_MAP_PAIR_SIZE;
        put32(put32(pair, site->pc), (uint32_t)offset);
    }
}

void baseline_record_site(baseline_recorder *recorder, const spki_ir *ir,
                          const spki_ir_site *site) {
    recorder->ir = ir;
    if (recorder->unit.dialect.bias) {
        record_site(1, recorder, site);
    } else {
        record_site(0, recorder, site);
    }
}

static uint8_t *put_bytes(uint8_t *out, const uint8_t *bytes, size_t size) {
    return size ? (uint8_t *)memcpy(out, bytes, size) + size : out;
}

size_t baseline_finish(baseline_recorder *recorder, uint32_t code_size, uint8_t *out,
                       size_t capacity, baseline_unit *unit) {
    add_row(recorder, code_size + 1, 0, 0, 0);
    memset(begin_group(recorder, 0), 0, MAP_ALIGNMENT);
    size_t scopes_size = round_up(recorder->scopes.count, MAP_ALIGNMENT);
    size_t maps_size = HOTSPOT_MAPS_HEADER_SIZE + recorder->pairs.count + recorder->maps.count;
    *unit = recorder->unit;
    unit->pcs = out;
    unit->row_count = (uint32_t)(recorder->pcs.count / HOTSPOT_ROW_SIZE);
    unit->maps_offset = (uint32_t)(recorder->pcs.count + scopes_size);
    if (unit->maps_offset + maps_size <= capacity) {
        out = put_bytes(out, recorder->pcs.items, recorder->pcs.count);
        out = put_bytes(out, recorder->scopes.items, scopes_size);
        out = put32(out, (uint32_t)(recorder->pairs.count / HOTSPOT_MAP_PAIR_SIZE));
        out = put32(out, (uint32_t)maps_size);
        out = put_bytes(out, recorder->pairs.items, recorder->pairs.count);
        put_bytes(out, recorder->maps.items, recorder->maps.count);
    }
    return unit->maps_offset + maps_size;
}

size_t baseline_scopes_size(const baseline_recorder *recorder) {
    return recorder->scopes.count;
}
