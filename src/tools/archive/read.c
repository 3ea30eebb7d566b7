#include "archive/layout.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "units/methods.h"

#include <inttypes.h>
#include <string.h>

/* What has been checked and decoded of a unit so far. */
typedef struct unit_state {
    bool names_read, blob_verified;
    uint32_t method_count;
    spk_method *methods;
    spk_bytes name;
} unit_state;

struct spk_archive {
    spk_allocator allocator;
    const uint8_t *data;
    const index_entry *index;
    size_t unit_count;
    unit_state *units;
};

static spk_status damaged(spk_error *error, const char *cause) {
    spki_fail(error, SPK_ERROR_BAD_INPUT, "the archive is damaged: %s", cause);
    return SPK_ERROR_BAD_INPUT;
}

static spk_status check_header(const uint8_t *data, size_t size, spk_error *error) {
    const archive_header *header = (const void *)data;
    if (size < sizeof header->magic || memcmp(data, ARCHIVE_MAGIC, sizeof header->magic) != 0) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT, "not a scopepack archive");
    }
    if (size < sizeof(archive_header) + sizeof(archive_trailer)) {
        return damaged(error, "it is cut short");
    }
    if (from_le32(header->checksum) != checksum(0, data, offsetof(archive_header, checksum))) {
        return damaged(error, "the header's checksum is wrong");
    }
    if (from_le32(header->version) != ARCHIVE_VERSION) {
        return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                         "the archive has format version %" PRIu32 ", and this release reads %d",
                         from_le32(header->version), ARCHIVE_VERSION);
    }
    return SPK_OK;
}

/* The units must tile the bytes before the index, so that none lies outside a checksum. */
static spk_status check_entries(const spk_archive *archive, spk_error *error) {
    uint64_t next = sizeof(archive_header);
    uint64_t end = (uint64_t)((const uint8_t *)archive->index - archive->data);
    for (size_t i = 0; i < archive->unit_count && next <= end; i++) {
        const index_entry *entry = &archive->index[i];
        if (from_le64(entry->offset) != next) {
            return damaged(error, "a unit is not where the index says");
        }
        if (from_le32(entry->present) & ~(uint32_t)SPKI_KNOWN_FIELDS ||
            from_le32(entry->reserved)) {
            return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                             "unit %zu has a field that this release does not know", i);
        }
        next += (uint64_t)from_le32(entry->names_size) + from_le32(entry->blob_size);
    }
    return next == end ? SPK_OK : damaged(error, "the units do not end at the index");
}

static spk_status find_index(spk_archive *archive, size_t size, spk_error *error) {
    const archive_trailer *trailer = (const void *)(archive->data + size - sizeof *trailer);
    if (memcmp(trailer->end_mark, ARCHIVE_END_MARK, sizeof trailer->end_mark) != 0) {
        return damaged(error, "it is cut short, or has other bytes at its end");
    }
    uint64_t count = from_le64(trailer->unit_count);
    if (count > (size - sizeof(archive_header) - sizeof *trailer) / sizeof(index_entry)) {
        return damaged(error, "the index does not fit in it");
    }
    archive->unit_count = (size_t)count;
    archive->index = (const index_entry *)trailer - count;
    size_t covered = (size_t)count * sizeof(index_entry) + offsetof(archive_trailer, checksum);
    if (from_le32(trailer->checksum) != checksum(0, archive->index, covered)) {
        return damaged(error, "the index's checksum is wrong");
    }
    return check_entries(archive, error);
}

spk_status spk_archive_open(spk_archive **archive, const void *data, size_t size,
                            const spk_allocator *allocator, spk_error *error) {
    *archive = NULL;
    spk_archive opened = {.allocator = spki_allocator_or_libc(allocator), .data = data};
    spk_status status = check_header(data, size, error);
    if (status == SPK_OK) {
        status = find_index(&opened, size, error);
    }
    if (status != SPK_OK) {
        return status;
    }
    opened.units = spki_allocate_zeroed(&opened.allocator, opened.unit_count, sizeof(unit_state));
    if (opened.units || opened.unit_count == 0) {
        *archive = spki_allocate(&opened.allocator, 1, sizeof opened);
    }
    if (!*archive) {
        spki_release(&opened.allocator, opened.units, opened.unit_count, sizeof(unit_state));
        return spki_fail_memory(error);
    }
    **archive = opened;
    return SPK_OK;
}

void spk_archive_close(spk_archive *archive) {
    if (!archive) {
        return;
    }
    spk_allocator allocator = archive->allocator;
    for (size_t i = 0; i < archive->unit_count; i++) {
        const unit_state *unit = &archive->units[i];
        spki_release(&allocator, unit->methods, unit->method_count, sizeof(spk_method));
    }
    spki_release(&allocator, archive->units, archive->unit_count, sizeof(unit_state));
    spki_release(&allocator, archive, 1, sizeof *archive);
}

size_t spk_archive_unit_count(const spk_archive *archive) {
    return archive ? archive->unit_count : 0;
}

static spk_status no_such_unit(const spk_archive *archive, size_t number, spk_error *error) {
    return spki_fail(error, SPK_ERROR_UNAVAILABLE, "there is no unit %zu: the archive has %zu",
                     number, spk_archive_unit_count(archive));
}

static spk_status unit_damaged(size_t number, const char *cause, spk_error *error) {
    return spki_fail(error, SPK_ERROR_BAD_INPUT, "unit %zu is damaged: %s", number, cause);
}

static bool take_name(spk_bytes *rest, uint32_t *number, spk_bytes *name) {
    const name_header *header = rest->data;
    if (rest->size < sizeof *header || from_le32(header->size) > rest->size - sizeof *header) {
        return false;
    }
    *number = from_le32(header->number);
    *name = (spk_bytes){header + 1, from_le32(header->size)};
    rest->data = (const char *)name->data + name->size;
    rest->size -= sizeof *header + name->size;
    return true;
}

static bool take_methods(spk_bytes rest, spk_method *methods, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!take_name(&rest, &methods[i].id, &methods[i].name) ||
            (i > 0 && methods[i].id <= methods[i - 1].id)) {
            return false;
        }
    }
    return rest.size == 0;
}

static spk_status read_names(spk_archive *archive, size_t number, spk_error *error) {
    const index_entry *entry = &archive->index[number];
    spk_bytes rest = {archive->data + from_le64(entry->offset), from_le32(entry->names_size)};
    if (from_le32(entry->names_checksum) != checksum(0, rest.data, rest.size)) {
        return unit_damaged(number, "the checksum of its names is wrong", error);
    }
    unit_state unit = archive->units[number];
    if (!take_name(&rest, &unit.method_count, &unit.name) ||
        unit.method_count > rest.size / sizeof(name_header)) {
        return unit_damaged(number, "its names are malformed", error);
    }
    unit.methods = spki_allocate(&archive->allocator, unit.method_count, sizeof(spk_method));
    if (!unit.methods && unit.method_count > 0) {
        return spki_fail_memory(error);
    }
    if (!take_methods(rest, unit.methods, unit.method_count)) {
        spki_release(&archive->allocator, unit.methods, unit.method_count, sizeof(spk_method));
        return unit_damaged(number, "its names are malformed", error);
    }
    unit.names_read = true;
    archive->units[number] = unit;
    return SPK_OK;
}

static uint64_t optional(const index_entry *entry, uint32_t field, le64 value) {
    return from_le32(entry->present) & field ? from_le64(value) : 0;
}

spk_status spk_archive_info(spk_archive *archive, size_t number, spk_unit_info *info,
                            spk_error *error) {
    spk_unit_info found;
    spk_status status = SPKI_TAKE_SIZED(spk_unit_info, &found, info, error);
    if (status != SPK_OK) {
        return status;
    }
    if (!archive || number >= archive->unit_count) {
        return no_such_unit(archive, number, error);
    }
    const unit_state *unit = &archive->units[number];
    status = unit->names_read ? SPK_OK : read_names(archive, number, error);
    if (status != SPK_OK) {
        return status;
    }
    const index_entry *entry = &archive->index[number];
    found = (spk_unit_info){
        .struct_size = info->struct_size,
        .present = from_le32(entry->present),
        .name = from_le32(entry->present) & SPK_HAS_NAME ? unit->name : (spk_bytes){0},
        .methods = unit->methods,
        .method_count = unit->method_count,
        .native_size = optional(entry, SPK_HAS_NATIVE_SIZE, entry->native_size),
        .code_address = optional(entry, SPK_HAS_CODE_ADDRESS, entry->code_address),
        .load_time = optional(entry, SPK_HAS_LOAD_TIME, entry->load_time),
        .unload_time = optional(entry, SPK_HAS_UNLOAD_TIME, entry->unload_time),
    };
    memcpy(info, &found, found.struct_size < sizeof found ? found.struct_size : sizeof found);
    return SPK_OK;
}

spk_status spk_archive_blob(spk_archive *archive, size_t number, spk_bytes *blob,
                            spk_error *error) {
    *blob = (spk_bytes){0};
    if (!archive || number >= archive->unit_count) {
        return no_such_unit(archive, number, error);
    }
    const index_entry *entry = &archive->index[number];
    spk_bytes found = {archive->data + from_le64(entry->offset) + from_le32(entry->names_size),
                       from_le32(entry->blob_size)};
    if (!archive->units[number].blob_verified) {
        if (from_le32(entry->blob_checksum) != checksum(0, found.data, found.size)) {
            return unit_damaged(number, "the checksum of its blob is wrong", error);
        }
        spk_error cause;
        if (spk_verify(found.data, found.size, &archive->allocator, &cause) != SPK_OK) {
            return spki_fail(error, cause.status, "unit %zu: %s", number, cause.message);
        }
        archive->units[number].blob_verified = true;
    }
    *blob = found;
    return SPK_OK;
}
