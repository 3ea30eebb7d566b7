/* Version 1, in which each unit spells out its own names. */
#include "archive/reader.h"
#include "base/error.h"
#include "units/methods.h"

enum { NAME_HEADER_SIZE = 8 };

static uint64_t optional(const version_1_entry *entry, uint32_t field, le64 value) {
    return from_le32(entry->present) & field ? from_le64(value) : 0;
}

static spki_archive_record take_record(spki_byte_reader *body, le32 size, le32 sum) {
    return (spki_archive_record){.bytes = spki_take_bytes(body, from_le32(size)),
                                 .checksum = from_le32(sum)};
}

/* The units must tile the body, so that no byte lies outside a checksum. */
static spk_status read_index(spk_archive *archive, spk_bytes body, spk_bytes index,
                             spk_error *error) {
    const version_1_entry *entry = index.data;
    size_t count = index.size / sizeof *entry;
    if (!SPKI_RESERVE(&archive->allocator, archive->units, count)) {
        return spki_fail_memory(error);
    }
    spki_byte_reader rest = spki_byte_reader_of(body);
    for (size_t i = 0; i < count && !rest.failed; i++, entry++) {
        if (from_le64(entry->offset) != sizeof(archive_header) + body.size - rest.left) {
            return spki_archive_damaged(error, "a unit is not where the index says");
        }
        if (from_le32(entry->present) & ~(uint32_t)SPKI_KNOWN_FIELDS ||
            from_le32(entry->reserved)) {
            return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                             "unit %zu has a field that this release does not know", i);
        }
        spki_archive_unit unit = {
            .info = {.present = from_le32(entry->present),
                     .native_size = optional(entry, SPK_HAS_NATIVE_SIZE, entry->native_size),
                     .code_address = optional(entry, SPK_HAS_CODE_ADDRESS, entry->code_address),
                     .load_time = optional(entry, SPK_HAS_LOAD_TIME, entry->load_time),
                     .unload_time = optional(entry, SPK_HAS_UNLOAD_TIME, entry->unload_time)}};
        unit.facts = take_record(&rest, entry->names_size, entry->names_checksum);
        unit.blob = take_record(&rest, entry->blob_size, entry->blob_checksum);
        archive->units.items[archive->units.count++] = unit;
    }
    return rest.failed || rest.left > 0
               ? spki_archive_damaged(error, "the units do not end at the index")
               : SPK_OK;
}

/* The number is the method's id; before the unit's own name, it is the count of methods. */
static spk_method take_name(spki_byte_reader *names) {
    uint32_t number = (uint32_t)spki_take_le(names, sizeof number);
    return (spk_method){number, spki_take_bytes(names, spki_take_le(names, sizeof number))};
}

static spk_status read_facts(spk_archive *archive, spk_bytes facts, spk_unit_info *info,
                             spk_error *error) {
    spki_byte_reader names = spki_byte_reader_of(facts);
    spk_method own = take_name(&names);
    info->name = info->present & SPK_HAS_NAME ? own.name : (spk_bytes){0};
    bool is_valid = own.id <= names.left / NAME_HEADER_SIZE;
    if (is_valid && own.id > 0) {
        spk_method *methods = spki_allocate(&archive->allocator, own.id, sizeof *methods);
        if (!methods) {
            return spki_fail_memory(error);
        }
        info->methods = methods;
        info->method_count = own.id;
        for (size_t i = 0; i < own.id; i++) {
            methods[i] = take_name(&names);
            is_valid = is_valid && (i == 0 || methods[i].id > methods[i - 1].id);
        }
    }
    return is_valid && !names.failed && names.left == 0
               ? SPK_OK
               : spki_fail(error, SPK_ERROR_BAD_INPUT, "its names are malformed");
}

const spki_archive_version spki_archive_version_1 = {sizeof(version_1_entry), read_index,
                                                     read_facts};
