/* Version 2, in which units share texts and methods by number. write.c is its other half. */
#include "archive/reader.h"
#include "base/error.h"

/* ---- The index ---- */

static spki_archive_record take_record(spki_byte_reader *body, spki_byte_reader *index) {
    spki_archive_record record = {.bytes = spki_take_bytes(body, spki_take_uleb(index))};
    record.checksum = (uint32_t)spki_take_le(body, sizeof(le32));
    return record;
}

static spki_archive_unit take_unit(spki_byte_reader *body, spki_byte_reader *index) {
    spki_archive_unit unit = {.facts = take_record(body, index)};
    unit.blob = take_record(body, index);
    if (spki_take_uleb(index) != 0) {
        unit.info.present = SPK_HAS_UNLOAD_TIME;
        unit.info.unload_time = spki_take_uleb(index);
    }
    return unit;
}

/* The records must tile the body, so that no byte lies outside a checksum. */
static spk_status read_index(spk_archive *archive, spk_bytes body_bytes, spk_bytes index_bytes,
                             spk_error *error) {
    spki_byte_reader body = spki_byte_reader_of(body_bytes);
    spki_byte_reader index = spki_byte_reader_of(index_bytes);
    uint64_t units = spki_take_uleb(&index);
    uint64_t texts = spki_take_uleb(&index);
    uint64_t methods = spki_take_uleb(&index);
    size_t most = body.left / sizeof(le32); /* a few bytes must not claim a huge block */
    if (units > most / 2 || texts > most - 2 * units || methods > most - 2 * units - texts) {
        return spki_archive_damaged(error, "the index lists more than the file can hold");
    }
    if (!SPKI_RESERVE(&archive->allocator, archive->units, (size_t)units) ||
        !SPKI_RESERVE(&archive->allocator, archive->texts, (size_t)texts) ||
        !SPKI_RESERVE(&archive->allocator, archive->methods, (size_t)methods)) {
        return spki_fail_memory(error);
    }
    while (archive->units.count < units) {
        archive->units.items[archive->units.count++] = take_unit(&body, &index);
    }
    while (archive->texts.count < texts) {
        archive->texts.items[archive->texts.count++] = take_record(&body, &index);
    }
    while (archive->methods.count < methods) {
        archive->methods.items[archive->methods.count++] =
            (spki_archive_method){.record = take_record(&body, &index)};
    }
    return body.failed || index.failed || body.left > 0 || index.left > 0
               ? spki_archive_damaged(error, "the records do not end at the index")
               : SPK_OK;
}

/* ---- Records. One that names a damaged record fails as if it were cut short. ---- */

static uint32_t take_u32(spki_byte_reader *record) {
    uint64_t number = spki_take_uleb(record);
    record->failed |= number > UINT32_MAX;
    return (uint32_t)number;
}

/* 0 is the empty text, and the stored ones count from 1. */
static spk_bytes take_text(spk_archive *archive, spki_byte_reader *record) {
    uint64_t number = spki_take_uleb(record);
    if (number > 0 && number <= archive->texts.count &&
        spki_archive_record_is_sound(&archive->texts.items[number - 1])) {
        return archive->texts.items[number - 1].bytes;
    }
    record->failed |= number > 0;
    return (spk_bytes){"", 0};
}

static bool take_lines(spk_archive *archive, spki_byte_reader *record, spk_method_source *source) {
    uint64_t count = spki_take_uleb(record);
    record->failed |= count > record->left / 2;
    if (record->failed || count == 0) {
        return true;
    }
    spk_line_start *lines = spki_allocate(&archive->allocator, (size_t)count, sizeof *lines);
    if (!lines) {
        return false;
    }
    uint32_t position = 0, line = 0;
    for (size_t i = 0; i < count; i++) {
        position += take_u32(record);
        uint32_t zigzag = take_u32(record);
        line += zigzag >> 1 ^ (0U - (zigzag & 1));
        lines[i] = (spk_line_start){(int32_t)position, line};
        record->failed |= i > 0 && lines[i].position < lines[i - 1].position;
    }
    source->lines = lines;
    source->line_count = (size_t)count;
    return true;
}

/* False when out of memory. */
static bool decode_method(spk_archive *archive, spki_archive_method *method) {
    spki_byte_reader record = spki_byte_reader_of(method->record.bytes);
    record.failed = !spki_archive_record_is_sound(&method->record);
    method->has = take_u32(&record);
    method->name = take_text(archive, &record);
    if (method->has & METHOD_HAS_SOURCE) {
        method->source.signature = take_text(archive, &record);
        method->source.file = take_text(archive, &record);
        if (!take_lines(archive, &record, &method->source)) {
            return false;
        }
    }
    method->is_decoded = true;
    method->is_damaged =
        record.failed || record.left > 0 || method->has > (METHOD_HAS_NAME | METHOD_HAS_SOURCE);
    return true;
}

/* Decodes the methods that the rest of a unit's facts lists, and counts its names and sources.
 * False when out of memory. */
static bool check_methods(spk_archive *archive, spki_byte_reader *facts, size_t *names,
                          size_t *sources) {
    for (uint64_t next_id = 0; facts->left > 0 && !facts->failed;) {
        next_id += (uint64_t)take_u32(facts) + 1;
        uint64_t number = spki_take_uleb(facts);
        if (next_id - 1 > UINT32_MAX || number >= archive->methods.count) {
            facts->failed = true;
            break;
        }
        spki_archive_method *method = &archive->methods.items[number];
        if (!method->is_decoded && !decode_method(archive, method)) {
            return false;
        }
        facts->failed |= method->is_damaged;
        *names += (method->has & METHOD_HAS_NAME) != 0;
        *sources += (method->has & METHOD_HAS_SOURCE) != 0;
    }
    return true;
}

/* `list` has passed check_methods, which gave the two counts. False when out of memory. */
static bool copy_methods(spk_archive *archive, spki_byte_reader list, size_t name_count,
                         size_t source_count, spk_unit_info *info) {
    spk_method *names = spki_allocate_zeroed(&archive->allocator, name_count, sizeof *names);
    spk_method_source *sources =
        spki_allocate_zeroed(&archive->allocator, source_count, sizeof *sources);
    info->methods = names;
    info->method_count = name_count;
    info->sources = sources;
    info->source_count = source_count;
    if ((!names && name_count > 0) || (!sources && source_count > 0)) {
        return false;
    }
    /* The bounds are checked again, since a mapped file may have changed meanwhile. */
    size_t name = 0, source = 0;
    for (uint32_t id = 0; list.left > 0; id++) {
        id += take_u32(&list);
        const spki_archive_method *method =
            &archive->methods.items[spki_take_uleb(&list) % archive->methods.count];
        if (method->has & METHOD_HAS_NAME && name < name_count) {
            names[name++] = (spk_method){id, method->name};
        }
        if (method->has & METHOD_HAS_SOURCE && source < source_count) {
            sources[source] = method->source;
            sources[source++].id = id;
        }
    }
    return true;
}

static spk_status read_facts(spk_archive *archive, spk_bytes bytes, spk_unit_info *info,
                             spk_error *error) {
    spki_byte_reader facts = spki_byte_reader_of(bytes);
    uint64_t bits = spki_take_uleb(&facts);
    if (bits > (FACTS_PRESENT | FACTS_IS_STUB)) {
        return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                         "it has a field that this release does not know");
    }
    info->present |= (uint32_t)bits & FACTS_PRESENT;
    info->is_stub = (bits & FACTS_IS_STUB) != 0;
    info->name = bits & SPK_HAS_NAME ? take_text(archive, &facts) : (spk_bytes){0};
    info->native_size = bits & SPK_HAS_NATIVE_SIZE ? spki_take_uleb(&facts) : 0;
    info->code_address = bits & SPK_HAS_CODE_ADDRESS ? spki_take_uleb(&facts) : 0;
    info->load_time = bits & SPK_HAS_LOAD_TIME ? spki_take_uleb(&facts) : 0;
    info->signature = take_text(archive, &facts);
    info->tier = take_u32(&facts);
    info->compile_id = spki_take_uleb(&facts);
    spki_byte_reader list = facts;
    size_t names = 0, sources = 0;
    if (!check_methods(archive, &facts, &names, &sources)) {
        return spki_fail_memory(error);
    }
    if (facts.failed) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "one of its names or line tables is malformed, or has a wrong checksum");
    }
    return copy_methods(archive, list, names, sources, info) ? SPK_OK : spki_fail_memory(error);
}

const spki_archive_version spki_archive_version_2 = {1, read_index, read_facts};
