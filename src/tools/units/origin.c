#include "units/origin.h"

#include "base/error.h"

static bool take_line(const spki_field *pair, int64_t least_position, spk_line_start *start) {
    if (json_array_size(pair->json) != 2) {
        return spki_field_expected(pair, "[position, line]");
    }
    spki_field first = spki_item(pair, 0), second = spki_item(pair, 1);
    int64_t position;
    if (!spki_field_integer(&first, INT32_MIN, INT32_MAX, &position)) {
        return false;
    }
    start->position = (int32_t)position;
    return position >= least_position
               ? spki_field_u32(&second, &start->line)
               : spki_field_expected(pair, "a position that is not below the one before it");
}

/* `storage` has room for the lines. */
static bool take_source(const spki_field *field, spki_origin_storage *storage,
                        spk_method_source *source) {
    static const char *const keys[] = {"signature", "file", "lines", NULL};
    spki_field signature = spki_member(field, "signature"), file = spki_member(field, "file");
    spki_field lines = spki_member(field, "lines");
    if (!spki_field_record(field, keys, 0) || !spki_field_text(&signature, &source->signature) ||
        !spki_field_text(&file, &source->file) || !spki_field_list(&lines, SIZE_MAX, "lines")) {
        return false;
    }
    spk_line_start *starts = storage->lines.items + storage->lines.count;
    source->lines = starts;
    source->line_count = json_array_size(lines.json);
    storage->lines.count += source->line_count;
    for (size_t i = 0; i < source->line_count; i++) {
        spki_field pair = spki_item(&lines, i);
        if (!take_line(&pair, i > 0 ? starts[i - 1].position : INT32_MIN, &starts[i])) {
            return false;
        }
    }
    return true;
}

static size_t count_lines(json_t *sources) {
    size_t count = 0;
    for (void *at = json_object_iter(sources); at; at = json_object_iter_next(sources, at)) {
        count += json_array_size(json_object_get(json_object_iter_value(at), "lines"));
    }
    return count;
}

static bool take_sources(const spki_field *sources, spki_origin_storage *storage,
                         const spk_allocator *allocator, spk_unit_info *info) {
    size_t count = json_object_size(sources->json);
    if (count == 0) {
        return !sources->json || json_is_object(sources->json) ||
               spki_field_expected(sources, "an object");
    }
    size_t line_count = count_lines(sources->json);
    if (!SPKI_RESERVE(allocator, storage->sources, count) ||
        !SPKI_RESERVE(allocator, storage->lines, line_count + 1)) {
        spki_fail_memory(sources->error);
        return false;
    }
    storage->lines.count = 0;
    void *at = json_object_iter(sources->json);
    for (size_t i = 0; i < count; i++, at = json_object_iter_next(sources->json, at)) {
        spki_field source = spki_member(sources, json_object_iter_key(at));
        if (!spki_field_method_id(&source, &storage->sources.items[i].id) ||
            !take_source(&source, storage, &storage->sources.items[i])) {
            return false;
        }
    }
    spki_sort_sources(storage->sources.items, count);
    info->sources = storage->sources.items;
    info->source_count = count;
    return true;
}

bool spki_field_origin(const spki_field *unit, spki_origin_storage *storage,
                       const spk_allocator *allocator, spk_unit_info *info) {
    spki_field signature = spki_member(unit, "signature"), sources = spki_member(unit, "sources");
    spki_field tier = spki_member(unit, "tier"), compile_id = spki_member(unit, "compile_id");
    spki_field stub = spki_member(unit, "stub");
    if (stub.json && !json_is_boolean(stub.json)) {
        return spki_field_expected(&stub, "true or false");
    }
    info->is_stub = json_is_true(stub.json);
    return spki_field_text(&signature, &info->signature) && spki_field_u32(&tier, &info->tier) &&
           spki_field_bits(&compile_id, 0, &info->compile_id) &&
           take_sources(&sources, storage, allocator, info);
}

void spki_release_origin(const spk_allocator *allocator, spki_origin_storage *storage) {
    SPKI_RELEASE_ARRAY(allocator, storage->sources);
    SPKI_RELEASE_ARRAY(allocator, storage->lines);
}
