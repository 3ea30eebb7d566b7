/* Decodes the "scopes" section for one site: its object pool, then its frames. */
#include "hotspot/decoder.h"

#include <stdlib.h>

static uint32_t read_integer(spki_hotspot_decoder *decoder) {
    return spki_hotspot_read_integer(&decoder->cursor);
}

static uint32_t read_signed(spki_hotspot_decoder *decoder) {
    return spki_hotspot_unzigzag(read_integer(decoder));
}

static bool read_bool(spki_hotspot_decoder *decoder) {
    uint32_t byte = spki_hotspot_read_byte(&decoder->cursor);
    return byte <= 1 ? byte : spki_hotspot_fault(&decoder->cursor, "a bool is neither 0 nor 1");
}

static spk_value bad_value(spki_hotspot_decoder *decoder, const char *fault) {
    spki_hotspot_fault(&decoder->cursor, fault);
    return spk_dead();
}

/* ---- Values ---- */

static spk_value read_location(spki_hotspot_decoder *decoder) {
    static const uint8_t types[] = HOTSPOT_LOCATION_TYPES;
    uint32_t location = read_integer(decoder);
    uint32_t type = location & HOTSPOT_TYPE_MASK;
    uint32_t place = location >> HOTSPOT_PLACE_SHIFT;
    if (type == 0) {
        return spk_dead();
    }
    if (type >= SPKI_COUNT_OF(types)) {
        return bad_value(decoder, "a location has an unknown type");
    }
    if (!(location & HOTSPOT_IN_REGISTER)) {
        return spk_stack(types[type], (int32_t)place * HOTSPOT_SLOT_SIZE);
    }
    return place <= UINT16_MAX ? spk_reg(types[type], (uint16_t)place)
                               : bad_value(decoder, "a register's number is out of range");
}

/* Any value but the definition of an object. Until resolve_ids, a node value holds an id. */
static spk_value read_plain_value(spki_hotspot_decoder *decoder, uint32_t code) {
    uint64_t half;
    switch (code) {
    case HOTSPOT_LOCATION: return read_location(decoder);
    case HOTSPOT_INT: return spk_const(SPK_I32, (uint64_t)(int32_t)read_signed(decoder));
    case HOTSPOT_LITERAL: return spk_literal(SPK_REF, read_integer(decoder));
    case HOTSPOT_LONG:
        half = read_signed(decoder);
        return spk_const(SPK_I64, (uint64_t)read_signed(decoder) << 32 | half);
    case HOTSPOT_DOUBLE:
        half = spki_hotspot_reverse_bits(read_integer(decoder));
        return spk_const(SPK_F64, half << 32 | spki_hotspot_reverse_bits(read_integer(decoder)));
    case HOTSPOT_OBJECT_ID: return spk_node_ref(read_integer(decoder));
    case HOTSPOT_MARKER: return spk_marker(0);
    default: return bad_value(decoder, "a value has an unknown or misplaced code");
    }
}

/* Makes room for `count` values, which fill_values will read next. */
static spki_ir_span open_values(spki_hotspot_decoder *decoder, uint32_t count) {
    spki_ir *ir = decoder->ir;
    spki_ir_span span = {(uint32_t)ir->values.count, count};
    if (!spki_hotspot_expect_entries(decoder, count)) {
        return (spki_ir_span){0};
    }
    if (!SPKI_RESERVE(decoder->allocator, ir->values, ir->values.count + count)) {
        spki_hotspot_stop(decoder, SPK_ERROR_MEMORY, "out of memory");
    } else if (SPKI_HOTSPOT_PUSH(decoder, decoder->unfilled, span)) {
        ir->values.count += count;
    }
    return span;
}

/* Reads a definition up to its count of fields or candidates, and leaves those unfilled. */
static spk_value begin_node(spki_hotspot_decoder *decoder, uint32_t code) {
    spki_ir *ir = decoder->ir;
    bool is_select = code == HOTSPOT_SELECT;
    spki_hotspot_object_id id = {read_integer(decoder), (uint32_t)decoder->ids.count};
    spki_ir_node node = {.op = is_select ? SPK_OP_SELECT : SPK_OP_OBJECT,
                         .tag = code == HOTSPOT_BOX ? SPK_HOTSPOT_BOX : 0,
                         .args = {(uint32_t)ir->values.count, is_select ? 2 : 1}};
    if (!is_select && decoder->method->dialect->objects_say_if_root && !read_bool(decoder)) {
        node.tag |= SPK_HOTSPOT_NOT_ROOT;
    }
    bool ok = spki_hotspot_expect_entries(decoder, node.args.count);
    for (uint32_t i = 0; ok && i < node.args.count; i++) {
        spk_value value = read_plain_value(decoder, read_integer(decoder));
        ok = SPKI_HOTSPOT_PUSH(decoder, ir->values, value);
    }
    node.args.count += open_values(decoder, read_integer(decoder)).count;
    (void)(SPKI_HOTSPOT_PUSH(decoder, ir->nodes, node) &&
           SPKI_HOTSPOT_PUSH(decoder, decoder->ids, id));
    return spk_node_ref(id.id);
}

/* Definitions nest, so this works from a stack. */
static void fill_values(spki_hotspot_decoder *decoder) {
    while (decoder->unfilled.count && !decoder->cursor.fault) {
        spki_ir_span *rest = &decoder->unfilled.items[decoder->unfilled.count - 1];
        if (rest->count == 0) {
            decoder->unfilled.count--;
            continue;
        }
        uint32_t slot = rest->first++;
        rest->count--;
        uint32_t code = read_integer(decoder);
        bool defines = code == HOTSPOT_OBJECT || code == HOTSPOT_BOX || code == HOTSPOT_SELECT;
        spk_value value = defines ? begin_node(decoder, code) : read_plain_value(decoder, code);
        decoder->ir->values.items[slot] = value;
    }
}

/* ---- Lists ---- */

static uint32_t read_list_length(spki_hotspot_decoder *decoder, uint32_t offset) {
    decoder->cursor.at = offset;
    return read_integer(decoder);
}

static spki_ir_span read_values(spki_hotspot_decoder *decoder, uint32_t offset) {
    if (offset == 0) {
        return (spki_ir_span){(uint32_t)decoder->ir->values.count, 0};
    }
    spki_ir_span span = open_values(decoder, read_list_length(decoder, offset));
    fill_values(decoder);
    return span;
}

static spki_ir_span read_monitors(spki_hotspot_decoder *decoder, uint32_t offset) {
    if (offset == 0) {
        return (spki_ir_span){0};
    }
    spki_ir *ir = decoder->ir;
    spki_ir_span span = {(uint32_t)ir->monitors.count, read_list_length(decoder, offset)};
    bool ok = spki_hotspot_expect_entries(decoder, span.count);
    for (uint32_t i = 0; ok && i < span.count; i++) {
        spk_monitor monitor = {.lock = read_location(decoder)};
        spki_ir_span owner = open_values(decoder, 1);
        fill_values(decoder);
        monitor.eliminated = read_bool(decoder);
        if (decoder->cursor.fault) {
            break;
        }
        monitor.owner = ir->values.items[owner.first];
        ok = SPKI_HOTSPOT_PUSH(decoder, ir->monitors, monitor);
    }
    return span;
}

/* ---- Frames ---- */

/* Follows the callers from the innermost scope. Each list's `first` is left as its offset. */
static void read_scope_heads(spki_hotspot_decoder *decoder, uint32_t offset, spki_ir_span *frames) {
    for (; offset && !decoder->cursor.fault; frames->count++) {
        if (frames->count == SPK_MAX_FRAMES) {
            spki_hotspot_stop(decoder, SPK_ERROR_LIMIT,
                              "its callers form a cycle, or pass the limit of 1,024 frames");
            return;
        }
        spki_ir_frame frame = {0};
        decoder->cursor.at = offset;
        offset = read_integer(decoder);
        spki_hotspot_expect_entries(decoder, 1);
        frame.method = read_integer(decoder);
        frame.position = (int32_t)(read_integer(decoder) - 1);
        frame.locals.first = read_integer(decoder);
        frame.stack.first = read_integer(decoder);
        frame.monitors.first = read_integer(decoder);
        (void)SPKI_HOTSPOT_PUSH(decoder, decoder->ir->frames, frame);
    }
}

static void read_frames(spki_hotspot_decoder *decoder, uint32_t offset, spki_ir_span *span) {
    *span = (spki_ir_span){(uint32_t)decoder->ir->frames.count, 0};
    read_scope_heads(decoder, offset, span);
    if (decoder->cursor.fault) {
        return;
    }
    spki_ir_frame *frames = &decoder->ir->frames.items[span->first];
    for (uint32_t i = 0; i < span->count / 2; i++) {
        spki_ir_frame inner = frames[i];
        frames[i] = frames[span->count - 1 - i];
        frames[span->count - 1 - i] = inner;
    }
    for (uint32_t i = 0; i < span->count; i++) {
        frames[i].locals = read_values(decoder, frames[i].locals.first);
        frames[i].stack = read_values(decoder, frames[i].stack.first);
        frames[i].monitors = read_monitors(decoder, frames[i].monitors.first);
    }
}

/* ---- Object ids ---- */

static int compare_ids(const void *left, const void *right) {
    const spki_hotspot_object_id *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void resolve_id(spki_hotspot_decoder *decoder, spk_value *value) {
    if (value->kind != SPK_NODE) {
        return;
    }
    spki_hotspot_object_id key = {value->index, 0};
    const spki_hotspot_object_id *found =
        decoder->ids.count
            ? bsearch(&key, decoder->ids.items, decoder->ids.count, sizeof key, compare_ids)
            : NULL;
    *value = found ? spk_node_ref(found->node)
                   : bad_value(decoder, "a value names an object that is not defined");
}

static void resolve_ids(spki_hotspot_decoder *decoder, size_t first_value, size_t first_monitor) {
    spki_ir *ir = decoder->ir;
    spki_hotspot_object_id *ids = decoder->ids.items;
    if (decoder->ids.count > 1) {
        qsort(ids, decoder->ids.count, sizeof *ids, compare_ids);
    }
    for (size_t i = 1; i < decoder->ids.count; i++) {
        if (ids[i - 1].id == ids[i].id) {
            spki_hotspot_fault(&decoder->cursor, "an object is defined twice");
        }
    }
    for (size_t i = first_value; i < ir->values.count; i++) {
        resolve_id(decoder, &ir->values.items[i]);
    }
    for (size_t i = first_monitor; i < ir->monitors.count; i++) {
        resolve_id(decoder, &ir->monitors.items[i].owner);
    }
}

void spki_hotspot_decode_scopes(spki_hotspot_decoder *decoder, uint32_t scope_offset,
                                uint32_t pool_offset, spki_ir_site *site) {
    const spki_hotspot_method *method = decoder->method;
    size_t first_value = decoder->ir->values.count;
    size_t first_monitor = decoder->ir->monitors.count;
    decoder->cursor = (spki_hotspot_cursor){method->scopes.bytes, method->scopes.size, 0,
                                            method->dialect->bias, NULL};
    decoder->unfilled.count = decoder->ids.count = 0;
    site->nodes.first = (uint32_t)decoder->ir->nodes.count;
    read_values(decoder, pool_offset); /* only for the objects that it defines */
    read_frames(decoder, scope_offset, &site->frames);
    site->nodes.count = (uint32_t)decoder->ids.count;
    if (!decoder->cursor.fault) {
        resolve_ids(decoder, first_value, first_monitor);
    }
}
