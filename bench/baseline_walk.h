/* Two ways in which VMs walk a stack today. Like the other baselines they trust their input and
 * check no bounds. A frame's size includes its return address, and an address of 0 ends a stack. */
#ifndef SPK_BENCH_BASELINE_WALK_H
#define SPK_BENCH_BASELINE_WALK_H

#include "baseline.h"

#include <scopepack/deopt.h>

enum { WALK_REGISTERS = 32, WALK_MOST_SAVES = 5, SEGMENT_SHIFT = 7 };

typedef struct baseline_stack {
    uintptr_t sp;           /* the return address into the innermost frame is just below it */
    void *const *registers; /* where each of WALK_REGISTERS was saved */
} baseline_stack;

/* ---- HotSpot's format ---- */

/* What a walk needs of a compiled method's header. */
typedef struct segment_unit {
    uintptr_t start;
    const uint8_t *map_pairs;
    uint32_t map_count, frame_size;
    uint32_t first_stack_slot;
    uint8_t map_header_size, bias;
    uint8_t save_count;
    uint8_t saved_registers[WALK_MOST_SAVES]; /* in the words below the return address */
} segment_unit;

/* Each segment of the code cache names its unit at once, where HotSpot's own takes a few hops. */
typedef struct segment_map {
    uintptr_t start;
    uint32_t *segments;
    segment_unit *units;
} segment_map;

static inline uint32_t segment_unit_at(const segment_map *map, uintptr_t address) {
    return map->segments[(address - map->start) >> SEGMENT_SHIFT];
}

void baseline_walk_hotspot(const segment_map *map, baseline_stack stack,
                           const spk_root_visitor *visitor);

/* ---- A flat table, as OCaml keeps ---- */

enum { FLAT_COMPRESSED = 1, FLAT_IN_REGISTER = 2, FLAT_PLACE_SHIFT = 2 };

typedef struct flat_site {
    uintptr_t address;
    uint16_t frame_size, root_count;
    uint16_t
        roots[]; /* an offset, which is a multiple of 4, or a shifted register; and the flags */
} flat_site;

/* At most half full. A collision takes the next entry. */
typedef struct flat_table {
    const flat_site **entries;
    size_t mask;
} flat_table;

static inline size_t flat_hash(uintptr_t address) {
    return (size_t)((uint64_t)address * 0x9e3779b97f4a7c15U >> 32);
}

void baseline_walk_flat(const flat_table *table, baseline_stack stack,
                        const spk_root_visitor *visitor);

#endif
