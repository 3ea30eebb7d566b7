/* Writes LLVM's extbinary form. The sections are built in memory, since the header lists sizes. */
#include "base/error.h"
#include "profile/formats.h"

#include <stdlib.h>

/* In the order that LLVM must read them: it needs the offsets before the functions. */
enum { SUMMARY, NAMES, CONTEXTS, OFFSETS, FUNCTIONS, SYMBOLS, METADATA, SECTION_COUNT };

static const uint8_t section_types[SECTION_COUNT] = {
    SPK_SECTION_SUMMARY,   SPK_SECTION_NAMES,   SPK_SECTION_CONTEXTS, SPK_SECTION_OFFSETS,
    SPK_SECTION_FUNCTIONS, SPK_SECTION_SYMBOLS, SPK_SECTION_METADATA};

typedef struct binary_writer {
    const spk_profile *profile;
    spk_byte_builder sections[SECTION_COUNT];
    uint32_t flags[SECTION_COUNT];
    spk_samples_list functions;        /* by name; a context's index is its place here */
    SPK_ARRAY(const spk_name *) names; /* those in use, in the order of first use */
    uint32_t *name_indexes;            /* by the name's number: its place in `names`, from 1 */
    bool failed;
} binary_writer;

static void put_name(binary_writer *writer, spk_byte_builder *out, const spk_name *name) {
    uint32_t *index = &writer->name_indexes[name->number];
    if (*index == 0) {
        writer->failed |= !SPK_PUSH(out->allocator, writer->names, name);
        *index = (uint32_t)writer->names.count;
    }
    spk_put_uleb(out, *index - 1);
}

static void put_location(spk_byte_builder *out, spk_location location) {
    spk_put_uleb(out, location.line);
    spk_put_uleb(out, location.discriminator);
}

static void put_function_key(binary_writer *writer, spk_byte_builder *out, size_t place) {
    const spk_samples *function = writer->functions.items[place];
    if (function->context) {
        spk_put_uleb(out, place);
    } else {
        put_name(writer, out, function->entry.name);
    }
}

/* What both the functions and their metadata put before an inlined callee. */
static void put_callee_key(binary_writer *writer, spk_byte_builder *out, const spk_walk *walk) {
    if (walk->depth > 0) {
        put_location(out, walk->at->entry.location);
        put_name(writer, out, walk->at->entry.name);
    }
}

static void put_lines(binary_writer *writer, spk_byte_builder *out, const spk_samples *samples) {
    spk_put_uleb(out, spk_samples_bodies(samples, NULL, 0));
    for (const spk_entry *line = spk_first_entry(samples->lines); line; line = line->next) {
        if (line->name) {
            put_name(writer, out, line->name);
            spk_put_uleb(out, line->count);
        } else {
            put_location(out, line->location);
            spk_put_uleb(out, line->count);
            spk_put_uleb(out, spk_samples_targets(samples, line->location, NULL, 0));
        }
    }
}

static void put_function(binary_writer *writer, size_t place) {
    spk_byte_builder *out = &writer->sections[FUNCTIONS];
    const spk_samples *function = writer->functions.items[place];
    put_function_key(writer, &writer->sections[OFFSETS], place);
    spk_put_uleb(&writer->sections[OFFSETS], out->bytes.count);
    spk_put_uleb(out, function->head);
    put_function_key(writer, out, place);
    for (spk_walk walk = spk_walk_from(function); walk.at; spk_walk_on(&walk)) {
        if (!walk.leaving) {
            put_callee_key(writer, out, &walk);
            spk_put_uleb(out, walk.at->entry.count);
            put_lines(writer, out, walk.at);
            spk_put_uleb(out, spk_samples_callees(walk.at, NULL, NULL, 0));
        }
    }
}

static void put_metadata(binary_writer *writer, size_t place) {
    spk_byte_builder *out = &writer->sections[METADATA];
    const spk_samples *function = writer->functions.items[place];
    put_function_key(writer, out, place);
    for (spk_walk walk = spk_walk_from(function); walk.at; spk_walk_on(&walk)) {
        if (walk.leaving) {
            continue;
        }
        put_callee_key(writer, out, &walk);
        if (writer->flags[METADATA] & SPK_METADATA_CHECKSUMS) {
            spk_put_uleb(out, walk.at->checksum);
        }
        if (writer->flags[METADATA] & SPK_METADATA_ATTRIBUTES) {
            spk_put_uleb(out, walk.at->attributes);
        }
        if (function->context) {
            return;
        }
        spk_put_uleb(out, spk_samples_callees(walk.at, NULL, NULL, 0));
    }
}

static void put_context(binary_writer *writer, const spk_name *context) {
    spk_byte_builder *out = &writer->sections[CONTEXTS];
    size_t count;
    const spk_context_frame *frames = spk_context_frames(context, &count);
    spk_put_uleb(out, count);
    for (size_t i = 0; i < count; i++) {
        put_name(writer, out, frames[i].name);
        put_location(out, frames[i].location);
    }
}

static void put_functions(binary_writer *writer) {
    size_t count = writer->functions.count;
    spk_put_uleb(&writer->sections[OFFSETS], count);
    spk_put_uleb(&writer->sections[CONTEXTS], spk_has_contexts(writer->profile) ? count : 0);
    for (size_t place = 0; place < count; place++) {
        if (writer->functions.items[place]->context) {
            put_context(writer, writer->functions.items[place]->context);
        }
        put_function(writer, place);
        if (writer->flags[METADATA] != 0) {
            put_metadata(writer, place);
        }
    }
}

/* The table holds names or GUIDs, so one GUID of unknown name turns all names into GUIDs. */
static void put_names(binary_writer *writer) {
    uint32_t *flags = &writer->flags[NAMES];
    for (size_t i = 0; i < writer->names.count; i++) {
        const spk_name *name = writer->names.items[i];
        *flags |= spk_is_bare_guid(name) ? SPK_NAMES_MD5 | SPK_NAMES_FIXED_WIDTH : 0U;
        *flags |= strstr(name->text, ".__uniq.") ? SPK_NAMES_UNIQUE_SUFFIXES : 0U;
    }
    spk_byte_builder *out = &writer->sections[NAMES];
    spk_put_uleb(out, writer->names.count);
    for (size_t i = 0; i < writer->names.count; i++) {
        const spk_name *name = writer->names.items[i];
        if (*flags & SPK_NAMES_MD5) {
            spk_put_le(out, spk_name_guid(name), sizeof(uint64_t));
        } else {
            spk_put_bytes(out, name->text, name->size + 1);
        }
    }
}

static void put_symbols(binary_writer *writer) {
    const spk_name_table *symbols = &writer->profile->symbols;
    for (size_t i = 0; i < symbols->all.count; i++) {
        const spk_name *symbol = symbols->all.items[i];
        spk_put_bytes(&writer->sections[SYMBOLS], symbol->text, symbol->size + 1);
    }
}

static void choose_flags(binary_writer *writer) {
    const spk_profile *profile = writer->profile;
    bool contexts = spk_has_contexts(profile);
    writer->flags[SUMMARY] =
        (profile->is_partial ? SPK_SUMMARY_PARTIAL : 0U) | (contexts ? SPK_SUMMARY_CONTEXTS : 0U) |
        (profile->has_flow_discriminators ? SPK_SUMMARY_FLOW_DISCRIMINATORS : 0U) |
        (profile->to_be_inlined ? SPK_SUMMARY_PREINLINED : 0U);
    writer->flags[NAMES] = profile->has_unique_suffixes ? SPK_NAMES_UNIQUE_SUFFIXES : 0U;
    writer->flags[OFFSETS] = contexts ? SPK_OFFSETS_ORDERED : 0U;
    writer->flags[METADATA] = (profile->with_checksum ? SPK_METADATA_CHECKSUMS : 0U) |
                              (contexts || profile->with_attributes ? SPK_METADATA_ATTRIBUTES : 0U);
}

static bool build_sections(binary_writer *writer) {
    spk_samples_list *functions = &writer->functions;
    if (!writer->name_indexes || !spk_list_functions(writer->profile, functions)) {
        return false;
    }
    if (functions->count > 0) {
        qsort(functions->items, functions->count, sizeof *functions->items,
              spk_order_functions_by_name);
    }
    choose_flags(writer);
    spk_put_profile_summary(&writer->sections[SUMMARY], writer->profile);
    put_functions(writer);
    put_names(writer);
    put_symbols(writer);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        writer->failed |= writer->sections[i].failed;
    }
    return !writer->failed;
}

static bool print_file(const binary_writer *writer, spk_printer *out) {
    enum { FIELD = sizeof(uint64_t), FIELDS_PER_SECTION = 4 };
    spk_byte_builder header = {.allocator = spk_allocator_of(writer->profile)};
    spk_put_uleb(&header, SPK_PROFILE_MAGIC | SPK_KIND_EXTBINARY);
    spk_put_uleb(&header, SPK_PROFILE_VERSION);
    spk_put_le(&header, SECTION_COUNT, FIELD);
    uint64_t offset = header.bytes.count + (size_t)SECTION_COUNT * FIELDS_PER_SECTION * FIELD;
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        spk_put_le(&header, section_types[i], FIELD);
        spk_put_le(&header, (uint64_t)writer->flags[i] << 32, FIELD);
        spk_put_le(&header, offset, FIELD);
        spk_put_le(&header, writer->sections[i].bytes.count, FIELD);
        offset += writer->sections[i].bytes.count;
    }
    if (!header.failed) {
        spk_print_bytes(out, header.bytes.items, header.bytes.count);
        for (size_t i = 0; i < SECTION_COUNT; i++) {
            spk_print_bytes(out, writer->sections[i].bytes.items, writer->sections[i].bytes.count);
        }
    }
    spk_byte_builder_release(&header);
    return !header.failed;
}

spk_status spk_write_extbinary_profile(const spk_profile *profile, spk_printer *out,
                                       spk_error *error) {
    const spk_allocator *allocator = spk_allocator_of(profile);
    size_t index_count = profile->names.all.count + 1;
    binary_writer writer = {.profile = profile};
    writer.name_indexes = spk_allocate_zeroed(allocator, index_count, sizeof(uint32_t));
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        writer.sections[i].allocator = allocator;
    }
    bool had_memory = build_sections(&writer) && print_file(&writer, out);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        spk_byte_builder_release(&writer.sections[i]);
    }
    spk_release(allocator, writer.name_indexes, index_count, sizeof(uint32_t));
    SPK_RELEASE_ARRAY(allocator, writer.functions);
    SPK_RELEASE_ARRAY(allocator, writer.names);
    return had_memory ? SPK_OK : spk_fail_memory(error);
}
