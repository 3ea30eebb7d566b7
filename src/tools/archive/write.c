#include "archive/layout.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/sized.h"
#include "units/methods.h"

#include <string.h>

struct spk_archive_writer {
    spk_allocator allocator;
    spk_writer output;
    spk_error failure; /* of the output; it latches */
    bool finished;
    uint64_t written;
    SPKI_ARRAY(index_entry) index;
    /* For the unit being added. */
    spki_method_list methods;
    SPKI_ARRAY(char) names;
    SPKI_ARRAY(char) blob;
};

spk_archive_writer *spk_archive_writer_create(const spk_writer *output,
                                              const spk_allocator *allocator) {
    spk_allocator chosen = spki_allocator_or_libc(allocator);
    spk_archive_writer *writer = spki_allocate_zeroed(&chosen, 1, sizeof *writer);
    if (writer) {
        writer->allocator = chosen;
        spki_take_writer(&writer->output, output, &writer->failure);
    }
    return writer;
}

void spk_archive_writer_destroy(spk_archive_writer *writer) {
    if (!writer) {
        return;
    }
    spk_allocator allocator = writer->allocator;
    SPKI_RELEASE_ARRAY(&allocator, writer->index);
    SPKI_RELEASE_ARRAY(&allocator, writer->methods);
    SPKI_RELEASE_ARRAY(&allocator, writer->names);
    SPKI_RELEASE_ARRAY(&allocator, writer->blob);
    spki_release(&allocator, writer, 1, sizeof *writer);
}

/* Writes two parts, after the header if they are the first. */
static spk_status append(spk_archive_writer *writer, spk_bytes first, spk_bytes second,
                         spk_error *error) {
    if (writer->finished) {
        return spki_fail(error, SPK_ERROR_MISUSE, "the archive is already finished");
    }
    archive_header header = {ARCHIVE_MAGIC, to_le32(ARCHIVE_VERSION), {{0}}};
    header.checksum = to_le32(checksum(0, &header, offsetof(archive_header, checksum)));
    spk_bytes parts[] = {{&header, writer->written == 0 ? sizeof header : 0}, first, second};
    spk_error *failure = &writer->failure;
    if (failure->status == SPK_OK) {
        spk_status status = writer->output.write(writer->output.context, parts, 3);
        if (status != SPK_OK) {
            spki_fail(failure, status, "cannot write the archive");
        }
    }
    if (failure->status != SPK_OK) {
        return spki_fail(error, failure->status, "%s", failure->message);
    }
    writer->written += (uint64_t)parts[0].size + first.size + second.size;
    return SPK_OK;
}

static spk_status add_name(spk_archive_writer *writer, uint32_t number, spk_bytes name,
                           spk_error *error) {
    size_t start = writer->names.count;
    if (name.size > UINT32_MAX || (uint64_t)start + sizeof(name_header) + name.size > UINT32_MAX) {
        return spki_fail(error, SPK_ERROR_LIMIT, "a unit's names are past the limit of 4 GiB");
    }
    name_header header = {to_le32(number), to_le32((uint32_t)name.size)};
    if (!SPKI_RESERVE(&writer->allocator, writer->names, start + sizeof header + name.size)) {
        return spki_fail_memory(error);
    }
    memcpy(writer->names.items + start, &header, sizeof header);
    if (name.size > 0) {
        memcpy(writer->names.items + start + sizeof header, name.data, name.size);
    }
    writer->names.count += sizeof header + name.size;
    return SPK_OK;
}

static spk_status pack_names(spk_archive_writer *writer, const spk_unit_info *info,
                             spk_error *error) {
    writer->names.count = 0;
    spk_status status = add_name(writer, (uint32_t)info->method_count, info->name, error);
    for (size_t i = 0; i < info->method_count && status == SPK_OK; i++) {
        status = add_name(writer, info->methods[i].id, info->methods[i].name, error);
    }
    return status;
}

static spk_status check_blob(spk_bytes blob, spk_error *error) {
    if (blob.size > SPK_MAX_BLOB_SIZE) {
        return spki_fail(error, SPK_ERROR_LIMIT, "a blob may have at most %u bytes",
                         SPK_MAX_BLOB_SIZE);
    }
    spk_unit unit;
    spk_status status = spk_open(&unit, blob.data, blob.size);
    return status == SPK_OK
               ? SPK_OK
               : spki_fail(error, status, "the bytes are not a blob that this release can open");
}

spk_status spk_archive_add(spk_archive_writer *writer, const spk_unit_info *info, spk_bytes blob,
                           spk_error *error) {
    if (!writer) {
        return spki_fail_memory(error);
    }
    spk_unit_info unit;
    spk_status status =
        spki_take_unit_info(&unit, info, &writer->methods, &writer->allocator, error);
    if (status == SPK_OK) {
        status = check_blob(blob, error);
    }
    if (status != SPK_OK) {
        return status;
    }
    if (!SPKI_RESERVE(&writer->allocator, writer->index, writer->index.count + 1)) {
        return spki_fail_memory(error);
    }
    status = pack_names(writer, &unit, error);
    spk_bytes names = {writer->names.items, writer->names.count};
    if (status == SPK_OK) {
        status = append(writer, names, blob, error);
    }
    if (status == SPK_OK) {
        writer->index.items[writer->index.count++] = (index_entry){
            .offset = to_le64(writer->written - names.size - blob.size),
            .names_size = to_le32((uint32_t)names.size),
            .names_checksum = to_le32(checksum(0, names.data, names.size)),
            .blob_size = to_le32((uint32_t)blob.size),
            .blob_checksum = to_le32(checksum(0, blob.data, blob.size)),
            .present = to_le32(unit.present),
            .native_size = to_le64(unit.native_size),
            .code_address = to_le64(unit.code_address),
            .load_time = to_le64(unit.load_time),
            .unload_time = to_le64(unit.unload_time),
        };
    }
    return status;
}

static spk_status finish_and_add(spk_archive_writer *writer, const spk_unit_info *info,
                                 spk_recorder *recorder, spk_error *error) {
    size_t size;
    spk_status status = spk_finish(recorder, &size);
    if (status != SPK_OK) {
        return spki_fail(error, status, "%s", spk_recorder_error(recorder)->message);
    }
    if (!SPKI_RESERVE(&writer->allocator, writer->blob, size)) {
        return spki_fail_memory(error);
    }
    spk_copy_blob(recorder, writer->blob.items, size);
    return spk_archive_add(writer, info, (spk_bytes){writer->blob.items, size}, error);
}

spk_status spk_archive_add_recorded(spk_archive_writer *writer, const spk_unit_info *info,
                                    spk_recorder *recorder, spk_error *error) {
    spk_status status =
        writer ? finish_and_add(writer, info, recorder, error) : spki_fail_memory(error);
    spk_recorder_reset(recorder);
    return status;
}

spk_status spk_archive_set_unload_time(spk_archive_writer *writer, size_t number, uint64_t time) {
    if (!writer) {
        return SPK_ERROR_MEMORY;
    }
    if (number >= writer->index.count || writer->finished) {
        return SPK_ERROR_MISUSE;
    }
    index_entry *entry = &writer->index.items[number];
    entry->present = to_le32(from_le32(entry->present) | SPK_HAS_UNLOAD_TIME);
    entry->unload_time = to_le64(time);
    return SPK_OK;
}

spk_status spk_archive_finish(spk_archive_writer *writer, spk_error *error) {
    if (!writer) {
        return spki_fail_memory(error);
    }
    size_t count = writer->index.count;
    spk_bytes index = {count > 0 ? (void *)writer->index.items : "", count * sizeof(index_entry)};
    archive_trailer trailer = {to_le64(count), ARCHIVE_END_MARK, {{0}}};
    trailer.checksum = to_le32(checksum(checksum(0, index.data, index.size), &trailer,
                                        offsetof(archive_trailer, checksum)));
    spk_status status = append(writer, index, (spk_bytes){&trailer, sizeof trailer}, error);
    writer->finished |= status == SPK_OK;
    return status;
}
