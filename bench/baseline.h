/* The baseline: HotSpot's debug info format, written and read by tuned C. It trusts its input,
 * checks no bounds, and allocates nothing once it is warm. */
#ifndef SPK_BENCH_BASELINE_H
#define SPK_BENCH_BASELINE_H

#include "hotspot/capture.h"
#include "units/ir.h"

#include <scopepack/reader.h>

/* What the header of a compiled method says. The three sections lie one after the other. */
typedef struct baseline_unit {
    const uint8_t *pcs;
    uint32_t row_count;
    uint32_t maps_offset;
    uint32_t first_stack_slot;
    spki_hotspot_dialect dialect;
} baseline_unit;

static inline const uint8_t *baseline_scopes(const baseline_unit *unit) {
    return unit->pcs + (size_t)unit->row_count * HOTSPOT_ROW_SIZE;
}

/* ---- Reading ---- */

/* A reader may load this many bytes past a unit's end. */
enum { BASELINE_SLACK = 8 };

/* Where both sides put a site's frames. Each array has room for `capacity` entries. */
typedef struct site_answer {
    size_t capacity;
    size_t frame_count, node_count;
    spk_frame *frames;     /* innermost first; of their lists only the counts are compared */
    spk_value *values;     /* of each frame in turn */
    spk_monitor *monitors; /* likewise */
    spk_node *nodes;
    spk_value *args;    /* of each node in turn */
    uint32_t *node_ids; /* scratch */
} site_answer;

size_t baseline_read_chain(const baseline_unit *unit, uint32_t pc, spk_call *out);
size_t baseline_read_roots(const baseline_unit *unit, uint32_t pc, spk_root *out);
void baseline_read_frames(const baseline_unit *unit, uint32_t pc, site_answer *out);

/* ---- Recording ---- */

/* How an earlier copy of a group is found. Both give the same bytes. */
typedef enum baseline_sharing {
    BASELINE_SORTED, /* as HotSpot does: an array sorted by the first six bytes */
    BASELINE_HASHED  /* a hash table, which HotSpot does not have */
} baseline_sharing;

typedef struct baseline_recorder baseline_recorder;

baseline_recorder *baseline_recorder_create(baseline_sharing sharing);
void baseline_recorder_destroy(baseline_recorder *recorder);

/* Takes the dialect and the first stack slot from `like`. */
void baseline_begin_unit(baseline_recorder *recorder, const baseline_unit *like);

/* Sites come in the order of their pcs. */
void baseline_record_site(baseline_recorder *recorder, const spki_ir *ir, const spki_ir_site *site);

/* Copies the sections to `out`, which `unit` then describes. Returns their size, and copies nothing
 * if that exceeds `capacity`. */
size_t baseline_finish(baseline_recorder *recorder, uint32_t code_size, uint8_t *out,
                       size_t capacity, baseline_unit *unit);

/* Of the last unit, without its padding. */
size_t baseline_scopes_size(const baseline_recorder *recorder);

#endif
