/* Decodes a method's sections, a site at a time. It trusts none of their bytes. */
#ifndef SPK_HOTSPOT_DECODER_H
#define SPK_HOTSPOT_DECODER_H

#include "hotspot/capture.h"
#include "hotspot/ir.h"

/* Sites share lists, so a short line can stand for a vast unit. These bound the work and the
 * memory. An entry is a value, a monitor, a frame or a root. */
#define SPK_HOTSPOT_MAX_SITE_ENTRIES 1048576U
#define SPK_HOTSPOT_MAX_METHOD_ENTRIES 67108864U

typedef struct spk_hotspot_object_id {
    uint32_t id, node;
} spk_hotspot_object_id;

/* Set `allocator` and `ir`, and zero the rest. */
typedef struct spk_hotspot_decoder {
    const spk_allocator *allocator;
    spk_ir *ir; /* each site is appended to it */

    const spk_hotspot_method *method;
    size_t next_row, next_map, map_count;
    uint32_t last_pc, site_entries, method_entries;
    spk_hotspot_cursor cursor;
    spk_status fault_status;         /* of the cursor's fault */
    SPK_ARRAY(spk_ir_span) unfilled; /* the lists and args in progress, innermost last */
    SPK_ARRAY(spk_hotspot_object_id) ids;
} spk_hotspot_decoder;

spk_status spk_hotspot_begin_method(spk_hotspot_decoder *decoder, const spk_hotspot_method *method,
                                    spk_error *error);

bool spk_hotspot_has_next_site(spk_hotspot_decoder *decoder);
spk_status spk_hotspot_decode_site(spk_hotspot_decoder *decoder, spk_error *error);

void spk_hotspot_release_decoder(spk_hotspot_decoder *decoder);

/* ---- Between decoder.c and scopes.c. A failure is a fault of the cursor. ---- */

bool spk_hotspot_stop(spk_hotspot_decoder *decoder, spk_status status, const char *cause);

/* Accounts for `count` entries, of which each takes a byte or more after the cursor. */
bool spk_hotspot_expect_entries(spk_hotspot_decoder *decoder, uint32_t count);

#define SPK_HOTSPOT_PUSH(decoder, array, ...)                                                      \
    (SPK_PUSH((decoder)->allocator, array, __VA_ARGS__) ||                                         \
     spk_hotspot_stop(decoder, SPK_ERROR_MEMORY, "out of memory"))

void spk_hotspot_decode_scopes(spk_hotspot_decoder *decoder, uint32_t scope_offset,
                               uint32_t pool_offset, spk_ir_site *site);

#endif
