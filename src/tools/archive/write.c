/* Writes version 2. Units go out as they come; what they share is kept, and goes out at the end. */
#include "archive/layout.h"
#include "base/error.h"
#include "base/sized.h"
#include "common/pool.h"
#include "io/binary.h"
#include "units/methods.h"

#include <string.h>

typedef struct written_unit {
    size_t facts_size;
    uint32_t blob_size;
    bool is_unloaded;
    uint64_t unload_time;
} written_unit;

struct spk_archive_writer {
    spk_allocator allocator;
    spk_writer output;
    spk_error failure; /* of the output; it latches */
    bool is_begun, is_writing, is_finished;
    SPKI_ARRAY(written_unit) units;
    spki_pool texts, method_records;
    /* For the unit being added. */
    spki_method_list methods;
    spki_byte_builder record, method_record;
    SPKI_ARRAY(char) blob;
};

spk_archive_writer *spk_archive_writer_create(const spk_writer *output,
                                              const spk_allocator *allocator) {
    spk_allocator chosen = spki_allocator_or_libc(allocator);
    spk_archive_writer *writer = spki_allocate_zeroed(&chosen, 1, sizeof *writer);
    if (writer) {
        writer->allocator = chosen;
        writer->record.allocator = writer->method_record.allocator = &writer->allocator;
        spki_take_writer(&writer->output, output, &writer->failure);
    }
    return writer;
}

void spk_archive_writer_destroy(spk_archive_writer *writer) {
    if (!writer) {
        return;
    }
    spk_allocator allocator = writer->allocator;
    SPKI_RELEASE_ARRAY(&allocator, writer->units);
    spki_pool_release(&allocator, &writer->texts);
    spki_pool_release(&allocator, &writer->method_records);
    SPKI_RELEASE_ARRAY(&allocator, writer->methods);
    spki_byte_builder_release(&writer->record);
    spki_byte_builder_release(&writer->method_record);
    SPKI_RELEASE_ARRAY(&allocator, writer->blob);
    spki_release(&allocator, writer, 1, sizeof *writer);
}

/* Writes `writer->record` and two more parts, after the header if they are the first. */
static spk_status append(spk_archive_writer *writer, spk_bytes second, spk_bytes third,
                         spk_error *error) {
    if (writer->is_finished) {
        return spki_fail(error, SPK_ERROR_MISUSE, "the archive is already finished");
    }
    if (writer->record.failed) {
        return spki_fail_memory(error);
    }
    archive_header header = {ARCHIVE_MAGIC, to_le32(ARCHIVE_VERSION), {{0}}};
    header.checksum = to_le32(checksum(0, &header, offsetof(archive_header, checksum)));
    spk_bytes parts[] = {{&header, writer->is_begun ? 0 : sizeof header},
                         spki_built_bytes(&writer->record),
                         second,
                         third};
    spk_error *failure = &writer->failure;
    if (writer->is_writing) {
        spki_fail(failure, SPK_ERROR_IO, "an earlier write of the archive did not return");
    }
    if (failure->status == SPK_OK) {
        writer->is_begun = writer->is_writing = true;
        spk_status status =
            writer->output.write(writer->output.context, parts, SPKI_COUNT_OF(parts));
        writer->is_writing = false;
        if (status != SPK_OK) {
            spki_fail(failure, status, "cannot write the archive");
        }
    }
    return failure->status == SPK_OK ? SPK_OK
                                     : spki_fail(error, failure->status, "%s", failure->message);
}

/* ---- Records ---- */

static spki_byte_builder *restart(spki_byte_builder *builder) {
    builder->bytes.count = 0;
    builder->failed = false;
    return builder;
}

static void put_checksum(spki_byte_builder *out, spk_bytes bytes) {
    spki_put_le(out, checksum(0, bytes.data, bytes.size), sizeof(le32));
}

/* 0 is the empty text, and the stored ones count from 1. */
static void put_text(spk_archive_writer *writer, spki_byte_builder *out, spk_bytes text) {
    uint32_t number = 0;
    if (text.size > 0 && !spki_pool_intern(&writer->allocator, &writer->texts, text, &number)) {
        out->failed = true;
    }
    spki_put_uleb(out, text.size > 0 ? (uint64_t)number + 1 : 0);
}

static void put_source(spk_archive_writer *writer, spki_byte_builder *out,
                       const spk_method_source *source) {
    put_text(writer, out, source->signature);
    put_text(writer, out, source->file);
    spki_put_uleb(out, source->line_count);
    spk_line_start last = {0, 0};
    for (size_t i = 0; i < source->line_count; last = source->lines[i++]) {
        uint32_t step = source->lines[i].line - last.line;
        spki_put_uleb(out, (uint32_t)source->lines[i].position - (uint32_t)last.position);
        spki_put_uleb(out, step << 1 ^ (0U - (step >> 31)));
    }
}

/* Either of `name` and `source` may be null. */
static void put_method(spk_archive_writer *writer, const spk_method *name,
                       const spk_method_source *source) {
    spki_byte_builder *record = restart(&writer->method_record);
    spki_put_uleb(record, (name ? METHOD_HAS_NAME : 0U) | (source ? METHOD_HAS_SOURCE : 0U));
    put_text(writer, record, name ? name->name : (spk_bytes){0});
    if (source) {
        put_source(writer, record, source);
    }
    uint32_t number = 0;
    if (record->failed || !spki_pool_intern(&writer->allocator, &writer->method_records,
                                            spki_built_bytes(record), &number)) {
        writer->record.failed = true;
    }
    spki_put_uleb(&writer->record, number);
}

/* Merges the names and the sources, which are both in rising order. */
static void put_methods(spk_archive_writer *writer, const spk_unit_info *info) {
    size_t name = 0, source = 0;
    for (uint64_t next_id = 0; name < info->method_count || source < info->source_count;) {
        uint64_t name_id = name < info->method_count ? info->methods[name].id : UINT64_MAX;
        uint64_t source_id = source < info->source_count ? info->sources[source].id : UINT64_MAX;
        uint64_t id = name_id < source_id ? name_id : source_id;
        spki_put_uleb(&writer->record, id - next_id);
        put_method(writer, name_id == id ? &info->methods[name++] : NULL,
                   source_id == id ? &info->sources[source++] : NULL);
        next_id = id + 1;
    }
}

static void put_facts(spk_archive_writer *writer, const spk_unit_info *info) {
    spki_byte_builder *out = restart(&writer->record);
    spki_put_uleb(out, (info->present & FACTS_PRESENT) | (info->is_stub ? FACTS_IS_STUB : 0U));
    if (info->present & SPK_HAS_NAME) {
        put_text(writer, out, info->name);
    }
    if (info->present & SPK_HAS_NATIVE_SIZE) {
        spki_put_uleb(out, info->native_size);
    }
    if (info->present & SPK_HAS_CODE_ADDRESS) {
        spki_put_uleb(out, info->code_address);
    }
    if (info->present & SPK_HAS_LOAD_TIME) {
        spki_put_uleb(out, info->load_time);
    }
    put_text(writer, out, info->signature);
    spki_put_uleb(out, info->tier);
    spki_put_uleb(out, info->compile_id);
    put_methods(writer, info);
    put_checksum(out, spki_built_bytes(out));
}

/* ---- Units ---- */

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
    if (!SPKI_RESERVE(&writer->allocator, writer->units, writer->units.count + 1)) {
        return spki_fail_memory(error);
    }
    put_facts(writer, &unit);
    le32 blob_checksum = to_le32(checksum(0, blob.data, blob.size));
    status = append(writer, blob, (spk_bytes){&blob_checksum, sizeof blob_checksum}, error);
    if (status == SPK_OK) {
        writer->units.items[writer->units.count++] =
            (written_unit){.facts_size = writer->record.bytes.count - sizeof(le32),
                           .blob_size = (uint32_t)blob.size,
                           .is_unloaded = (unit.present & SPK_HAS_UNLOAD_TIME) != 0,
                           .unload_time = unit.unload_time};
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
    if (number >= writer->units.count || writer->is_finished) {
        return SPK_ERROR_MISUSE;
    }
    writer->units.items[number].is_unloaded = true;
    writer->units.items[number].unload_time = time;
    return SPK_OK;
}

/* ---- The end ---- */

static void put_records(spki_byte_builder *out, const spki_pool *pool) {
    for (size_t i = 0; i < spki_pool_count(pool); i++) {
        spk_bytes record = spki_pool_string(pool, i);
        spki_put_bytes(out, record.data, record.size);
        put_checksum(out, record);
    }
}

static void put_sizes(spki_byte_builder *out, const spki_pool *pool) {
    for (size_t i = 0; i < spki_pool_count(pool); i++) {
        spki_put_uleb(out, spki_pool_string(pool, i).size);
    }
}

static void put_index(spki_byte_builder *out, const spk_archive_writer *writer) {
    spki_put_uleb(out, writer->units.count);
    spki_put_uleb(out, spki_pool_count(&writer->texts));
    spki_put_uleb(out, spki_pool_count(&writer->method_records));
    for (size_t i = 0; i < writer->units.count; i++) {
        const written_unit *unit = &writer->units.items[i];
        spki_put_uleb(out, unit->facts_size);
        spki_put_uleb(out, unit->blob_size);
        spki_put_uleb(out, unit->is_unloaded);
        if (unit->is_unloaded) {
            spki_put_uleb(out, unit->unload_time);
        }
    }
    put_sizes(out, &writer->texts);
    put_sizes(out, &writer->method_records);
}

spk_status spk_archive_finish(spk_archive_writer *writer, spk_error *error) {
    if (!writer) {
        return spki_fail_memory(error);
    }
    spki_byte_builder *out = restart(&writer->record);
    put_records(out, &writer->texts);
    put_records(out, &writer->method_records);
    size_t index_start = out->bytes.count;
    put_index(out, writer);
    if (out->failed) {
        return spki_fail_memory(error);
    }
    spk_bytes index = {out->bytes.items + index_start, out->bytes.count - index_start};
    archive_trailer trailer = {to_le64(index.size), ARCHIVE_END_MARK, {{0}}};
    trailer.checksum = to_le32(checksum(checksum(0, index.data, index.size), &trailer,
                                        offsetof(archive_trailer, checksum)));
    spk_status status =
        append(writer, (spk_bytes){&trailer, sizeof trailer}, (spk_bytes){"", 0}, error);
    writer->is_finished |= status == SPK_OK;
    return status;
}
