#include "profile/attribution.h"

#include "base/error.h"
#include "profile/model.h"
#include "profile/perf_script.h"

#include <inttypes.h>

enum { NO_METHOD = -1 };

typedef struct opened_unit {
    spki_attribution *attribution;
    spk_unit_info info;
    spk_unit unit;
    int64_t outermost_method;
} opened_unit;

static spk_status open_unit(opened_unit *opened, size_t number, spk_error *error) {
    spk_archive *archive = opened->attribution->archive;
    spk_bytes blob;
    opened->info.struct_size = sizeof opened->info;
    spk_status status = spk_archive_info(archive, number, &opened->info, error);
    if (status == SPK_OK) {
        status = spk_archive_blob(archive, number, &blob, error);
    }
    return status == SPK_OK ? spk_open(&opened->unit, blob.data, blob.size) : status;
}

/* ---- Where the units lay ---- */

static int64_t find_outermost_method(const spk_unit *unit) {
    spk_call chain[SPK_MAX_FRAMES];
    for (uint32_t site = 0; site < spk_site_count(unit); site++) {
        size_t depth = spk_read_chain(unit, site, chain, SPK_MAX_FRAMES);
        if (depth > 0) {
            return chain[depth - 1].method;
        }
    }
    return NO_METHOD;
}

static spki_code_range range_of(const opened_unit *opened, size_t number) {
    const spk_unit_info *info = &opened->info;
    uint64_t size = spk_code_size(&opened->unit);
    if (size == 0) { /* not recorded: the code reaches at least to its last site */
        size = (uint64_t)(spk_site_pc(&opened->unit, spk_site_count(&opened->unit) - 1) + 1);
    }
    return (spki_code_range){.start = info->code_address,
                             .end = spki_saturated_sum(info->code_address, size),
                             .load_time = info->load_time,
                             .unload_time = info->present & SPK_HAS_UNLOAD_TIME ? info->unload_time
                                                                                : UINT64_MAX,
                             .unit = number};
}

spk_status spki_attribution_begin(spki_attribution *attribution, spk_error *error) {
    const spk_allocator *allocator = spki_allocator_of(attribution->profile);
    attribution->code.allocator = allocator;
    for (size_t number = 0; number < spk_archive_unit_count(attribution->archive); number++) {
        opened_unit opened = {.attribution = attribution};
        spk_status status = open_unit(&opened, number, error);
        if (status != SPK_OK) {
            return status;
        }
        if ((opened.info.present & SPK_HAS_CODE_ADDRESS) &&
            !(SPKI_PUSH(allocator, attribution->code.ranges, range_of(&opened, number)) &&
              SPKI_PUSH(allocator, attribution->outermost_methods,
                        find_outermost_method(&opened.unit)))) {
            return spki_fail_memory(error);
        }
    }
    if (attribution->code.ranges.count == 0) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "no unit has a code address, so no sample can be placed");
    }
    return spki_index_code_map(&attribution->code) ? SPK_OK : spki_fail_memory(error);
}

void spki_attribution_end(spki_attribution *attribution) {
    const spk_allocator *allocator = spki_allocator_of(attribution->profile);
    spki_release_code_map(&attribution->code);
    SPKI_RELEASE_ARRAY(allocator, attribution->outermost_methods);
    SPKI_RELEASE_ARRAY(allocator, attribution->name);
}

/* ---- Names ---- */

/* As a C string, with any 0 byte spelled "\0". Null when out of memory. */
static const char *terminate_name(spki_attribution *attribution, spk_bytes name) {
    if (!SPKI_RESERVE(spki_allocator_of(attribution->profile), attribution->name,
                      2 * name.size + 1)) {
        return NULL;
    }
    char *end = attribution->name.items;
    for (size_t i = 0; i < name.size; i++) {
        char byte = ((const char *)name.data)[i];
        if (byte == '\0') {
            *end++ = '\\';
            byte = '0';
        }
        *end++ = byte;
    }
    *end = '\0';
    return attribution->name.items;
}

/* Leaves `*name` as it is if the archive has none. False when out of memory. */
static bool name_method(const opened_unit *opened, int64_t id, const char **name) {
    const spk_method *method =
        id == NO_METHOD ? NULL : spk_find_method(&opened->info, (uint32_t)id);
    spk_bytes known = method ? method->name : (spk_bytes){NULL, 0};
    if (known.size == 0 && id == opened->outermost_method) {
        known = opened->info.name;
    }
    if (known.size > 0) {
        *name = terminate_name(opened->attribution, known);
    }
    return *name != NULL;
}

static bool describe(void *context, spk_call call, spk_call_site *site) {
    return name_method(context, call.method, &site->name);
}

/* ---- Samples ---- */

/* For code that no site describes, such as an epilogue or a stub: its line is unknown. */
static spk_status add_to_total_alone(const opened_unit *opened, size_t number) {
    char unnamed[32];
    if (opened->outermost_method == NO_METHOD) {
        snprintf(unnamed, sizeof unnamed, "unit %zu", number);
    } else {
        snprintf(unnamed, sizeof unnamed, "method %" PRId64, opened->outermost_method);
    }
    const char *name = unnamed;
    spk_samples *function = NULL;
    if (name_method(opened, opened->outermost_method, &name)) {
        spk_profile_add_function(opened->attribution->profile, name, &function);
    }
    return function ? spk_samples_add_total(function, 1, 1) : SPK_ERROR_MEMORY;
}

static spk_status attribute_sample(void *context, spki_perf_sample sample, spk_error *error) {
    spki_attribution *attribution = context;
    const spki_code_range *range;
    const uint64_t *time = sample.has_time && !attribution->ignores_times ? &sample.time : NULL;
    spki_code_answer answer = spki_find_code(&attribution->code, sample.address, time, &range);
    attribution->samples[answer]++;
    if (answer != SPKI_CODE_FOUND) {
        return SPK_OK;
    }
    opened_unit opened = {.attribution = attribution};
    opened.outermost_method =
        attribution->outermost_methods.items[range - attribution->code.ranges.items];
    spk_status status = open_unit(&opened, range->unit, error);
    if (status != SPK_OK) {
        return status;
    }
    spk_profile_host host = {sizeof host, &opened, describe, attribution->match, 0};
    uint32_t pc = (uint32_t)(sample.address - range->start);
    status = spk_profile_add_sample(attribution->profile, &opened.unit, pc, 1, &host, NULL);
    if (status == SPK_ERROR_UNAVAILABLE) {
        status = add_to_total_alone(&opened, range->unit);
    }
    return status == SPK_OK ? SPK_OK : spki_fail_memory(error);
}

spk_status spki_attribute_samples(spki_attribution *attribution, spk_input *samples,
                                  spk_error *error) {
    return spki_read_perf_script(samples, attribute_sample, attribution, error);
}
