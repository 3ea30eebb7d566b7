/* Walks the pc rows and the oop maps side by side, and decodes the maps. */
#include "hotspot/decoder.h"

#include "base/error.h"

#include <inttypes.h>

bool spki_hotspot_stop(spki_hotspot_decoder *decoder, spk_status status, const char *cause) {
    if (!decoder->cursor.fault) {
        decoder->cursor.fault = cause;
        decoder->fault_status = status;
    }
    return false;
}

bool spki_hotspot_expect_entries(spki_hotspot_decoder *decoder, uint32_t count) {
    if (decoder->cursor.fault || count > decoder->cursor.size - decoder->cursor.at) {
        return spki_hotspot_fault(&decoder->cursor, "a count exceeds what the section can hold");
    }
    if (count > SPKI_HOTSPOT_MAX_SITE_ENTRIES - decoder->site_entries) {
        return spki_hotspot_stop(decoder, SPK_ERROR_LIMIT,
                                 "past the limit of 1,048,576 values and roots at a site");
    }
    if (count > SPKI_HOTSPOT_MAX_METHOD_ENTRIES - decoder->method_entries) {
        return spki_hotspot_stop(decoder, SPK_ERROR_LIMIT,
                                 "past the limit of 67,108,864 values and roots in a method");
    }
    decoder->site_entries += count;
    decoder->method_entries += count;
    return true;
}

/* ---- oop_maps ---- */

static const uint8_t *map_pair(const spki_hotspot_decoder *decoder, size_t index) {
    return decoder->method->oop_maps.bytes + HOTSPOT_MAPS_HEADER_SIZE +
           index * HOTSPOT_MAP_PAIR_SIZE;
}

static spk_status check_map_table(spki_hotspot_decoder *decoder, spk_error *error) {
    spki_hotspot_section maps = decoder->method->oop_maps;
    if (maps.size == 0) {
        return SPK_OK;
    }
    if (maps.size < HOTSPOT_MAPS_HEADER_SIZE || spki_load_le32(maps.bytes + 4) != maps.size) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "\"oop_maps\" has %zu bytes, which is not the size in its header",
                         maps.size);
    }
    size_t count = spki_load_le32(maps.bytes);
    if (count > (maps.size - HOTSPOT_MAPS_HEADER_SIZE) / HOTSPOT_MAP_PAIR_SIZE) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT, "\"oop_maps\" is too short for its %zu maps",
                         count);
    }
    int32_t last_pc = -1;
    for (size_t i = 0; i < count; i++) {
        int32_t pc = (int32_t)spki_load_le32(map_pair(decoder, i));
        if (pc <= last_pc) {
            return spki_fail(error, SPK_ERROR_BAD_INPUT,
                             "\"oop_maps\" is out of order at pc %" PRId32, pc);
        }
        last_pc = pc;
    }
    decoder->map_count = count;
    return SPK_OK;
}

static spk_value map_place(spki_hotspot_decoder *decoder, uint8_t type, uint32_t place) {
    uint32_t first_slot = decoder->method->first_stack_slot;
    if (place < first_slot && place <= UINT16_MAX) {
        return spk_reg(type, (uint16_t)place);
    }
    if (place >= first_slot && place - first_slot <= INT32_MAX / HOTSPOT_SLOT_SIZE) {
        return spk_stack(type, (int32_t)(place - first_slot) * HOTSPOT_SLOT_SIZE);
    }
    spki_hotspot_fault(&decoder->cursor, "a root's place is out of range");
    return spk_dead();
}

static spk_root decode_root(spki_hotspot_decoder *decoder) {
    static const uint8_t types[] = HOTSPOT_ROOT_TYPES;
    uint32_t entry = spki_hotspot_read_integer(&decoder->cursor);
    uint32_t kind = entry & 3;
    spk_root root = {.place = map_place(decoder, types[kind], entry >> 2)};
    if (kind == HOTSPOT_SAVED || kind == HOTSPOT_DERIVED) {
        root.kind = kind == HOTSPOT_SAVED ? SPK_ROOT_SAVED : SPK_ROOT_DERIVED;
        root.other = map_place(decoder, types[kind], spki_hotspot_read_integer(&decoder->cursor));
    }
    return root;
}

static void decode_map(spki_hotspot_decoder *decoder, uint32_t offset, spki_ir_site *site) {
    const spki_hotspot_method *method = decoder->method;
    const uint8_t *maps = map_pair(decoder, decoder->map_count);
    size_t size = method->oop_maps.size - (size_t)(maps - method->oop_maps.bytes);
    size_t header_size = method->dialect->map_header_size;
    decoder->cursor = (spki_hotspot_cursor){maps, size, offset, method->dialect->bias, NULL};
    if (offset > size || header_size > size - offset) {
        spki_hotspot_fault(&decoder->cursor, "a map begins past the section's end");
        return;
    }
    decoder->cursor.at += header_size;
    site->has_map = true;
    site->roots.first = (uint32_t)decoder->ir->roots.count;
    site->roots.count = spki_load_le32(maps + offset);
    bool ok = spki_hotspot_expect_entries(decoder, site->roots.count);
    for (uint32_t i = 0; ok && i < site->roots.count; i++) {
        spk_root root = decode_root(decoder);
        ok = SPKI_HOTSPOT_PUSH(decoder, decoder->ir->roots, root);
    }
}

/* ---- Sites ---- */

spk_status spki_hotspot_begin_method(spki_hotspot_decoder *decoder,
                                     const spki_hotspot_method *method, spk_error *error) {
    decoder->method = method;
    decoder->next_row = decoder->next_map = decoder->map_count = 0;
    decoder->last_pc = decoder->method_entries = 0;
    if (method->pcs.size % HOTSPOT_ROW_SIZE) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "\"pcs\" has %zu bytes, which is not a whole number of 16-byte rows",
                         method->pcs.size);
    }
    if (method->scopes.size && method->scopes.bytes[0] != HOTSPOT_SCOPES_FIRST_BYTE) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT, "\"scopes\" does not begin with the byte ff");
    }
    return check_map_table(decoder, error);
}

/* Skips sentinels and padding. Null at the end. */
static const uint8_t *next_row(spki_hotspot_decoder *decoder) {
    spki_hotspot_section pcs = decoder->method->pcs;
    for (; decoder->next_row < pcs.size / HOTSPOT_ROW_SIZE; decoder->next_row++) {
        const uint8_t *row = pcs.bytes + decoder->next_row * HOTSPOT_ROW_SIZE;
        if (spki_load_le32(row + 4)) {
            return row;
        }
    }
    return NULL;
}

bool spki_hotspot_has_next_site(spki_hotspot_decoder *decoder) {
    return next_row(decoder) || decoder->next_map < decoder->map_count;
}

static spk_status report_fault(const spki_hotspot_decoder *decoder, const char *section,
                               uint32_t pc, spk_error *error) {
    if (decoder->fault_status == SPK_ERROR_MEMORY) {
        return spki_fail_memory(error);
    }
    return spki_fail(error, decoder->fault_status, "\"%s\", for the site at pc %" PRIu32 ": %s",
                     section, pc, decoder->cursor.fault);
}

spk_status spki_hotspot_decode_site(spki_hotspot_decoder *decoder, spk_error *error) {
    const uint8_t *row = next_row(decoder);
    uint32_t map_pc = decoder->next_map < decoder->map_count
                          ? spki_load_le32(map_pair(decoder, decoder->next_map))
                          : UINT32_MAX;
    decoder->site_entries = 0;
    decoder->fault_status = SPK_ERROR_BAD_INPUT;

    /* A map with no row becomes a site for the collector alone. */
    spki_ir_site site = {.pc = map_pc};
    if (row && spki_load_le32(row) <= map_pc) {
        site.pc = spki_load_le32(row);
        site.flags = spki_load_le32(row + 12);
        if (site.pc < decoder->last_pc || site.pc > INT32_MAX) {
            return spki_fail(error, SPK_ERROR_BAD_INPUT, "\"pcs\" is out of order at pc %" PRId32,
                             (int32_t)site.pc);
        }
        decoder->next_row++;
        spki_hotspot_decode_scopes(decoder, spki_load_le32(row + 4), spki_load_le32(row + 8),
                                   &site);
        if (decoder->cursor.fault) {
            return report_fault(decoder, "scopes", site.pc, error);
        }
    }
    decoder->last_pc = site.pc;
    if (site.pc == map_pc) {
        decode_map(decoder, spki_load_le32(map_pair(decoder, decoder->next_map++) + 4), &site);
        if (decoder->cursor.fault) {
            return report_fault(decoder, "oop_maps", site.pc, error);
        }
    }
    return SPKI_PUSH(decoder->allocator, decoder->ir->sites, site) ? SPK_OK
                                                                   : spki_fail_memory(error);
}

void spki_hotspot_release_decoder(spki_hotspot_decoder *decoder) {
    SPKI_RELEASE_ARRAY(decoder->allocator, decoder->unfilled);
    SPKI_RELEASE_ARRAY(decoder->allocator, decoder->ids);
}
