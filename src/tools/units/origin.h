/* The keys that say where a unit came from, which the text form and a capture spell alike. */
#ifndef SPKI_UNITS_ORIGIN_H
#define SPKI_UNITS_ORIGIN_H

#include "units/fields.h"

#define SPKI_ORIGIN_KEYS "signature", "sources", "tier", "compile_id", "stub"

/* All zeros is empty. */
typedef struct spki_origin_storage {
    SPKI_ARRAY(spk_method_source) sources;
    SPKI_ARRAY(spk_line_start) lines;
} spki_origin_storage;

/* Sets the fields of `info` that those keys of `unit` stand for. They point into `storage` and into
 * the JSON tree. */
bool spki_field_origin(const spki_field *unit, spki_origin_storage *storage,
                       const spk_allocator *allocator, spk_unit_info *info);

void spki_release_origin(const spk_allocator *allocator, spki_origin_storage *storage);

#endif
