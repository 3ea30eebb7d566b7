/* Decodes a method's sections, a site at a time. It trusts none of their bytes. */
#ifndef SPKI_HOTSPOT_DECODER_H
#define SPKI_HOTSPOT_DECODER_H

#include "hotspot/capture.h"
#include "units/ir.h"

/* Sites share lists, so a short line can stand for a vast unit. These bound the work and the
 * memory. An entry is a value, a monitor, a frame or a root. */
#define SPKI_HOTSPOT_MAX_SITE_ENTRIES 1048576U
#define SPKI_HOTSPOT_MAX_METHOD_ENTRIES 67108864U

typedef struct spki_hotspot_object_id {
    uint32_t id, node;
} spki_hotspot_object_id;

/* Set `allocator` and `ir`, and zero the rest. */
typedef struct spki_hotspot_decoder {
    const spk_allocator *allocator;
    spki_ir *ir; /* each site is appended to it */

    const spki_hotspot_method *method;
    size_t next_row, next_map, map_count;
    uint32_t last_pc, site_entries, method_entries;
    spki_hotspot_cursor cursor;
    spk_status fault_status;           /* of the cursor's fault */
    SPKI_ARRAY(spki_ir_span) unfilled; /* the lists and args in progress, innermost last */
    SPKI_ARRAY(spki_hotspot_object_id) ids;
} spki_hotspot_decoder;

spk_status spki_hotspot_begin_method(spki_hotspot_decoder *decoder,
                                     const spki_hotspot_method *method, spk_error *error);

bool spki_hotspot_has_next_site(spki_hotspot_decoder *decoder);
spk_status spki_hotspot_decode_site(spki_hotspot_decoder *decoder, spk_error *error);

void spki_hotspot_release_decoder(spki_hotspot_decoder *decoder);

/* ---- Between decoder.c and scopes.c. A failure is a fault of the cursor. ---- */

bool spki_hotspot_stop(spki_hotspot_decoder *decoder, spk_status status, const char *cause);

/* Accounts for `count` entries, of which each takes a byte or more after the cursor. */
bool spki_hotspot_expect_entries(spki_hotspot_decoder *decoder, uint32_t count);

#define SPKI_HOTSPOT_PUSH(decoder, array, ...)                                                     \
    (SPKI_PUSH((decoder)->allocator, array, __VA_ARGS__) ||                                        \
     spki_hotspot_stop(decoder, SPK_ERROR_MEMORY, "out of memory"))

void spki_hotspot_decode_scopes(spki_hotspot_decoder *decoder, uint32_t scope_offset,
                                uint32_t pool_offset, spki_ir_site *site);

#endif
