/* The baseline for exits: LuaJIT's scheme at its best. Each site has a ready array of (source,
 * slot, kind), which one loop runs with no branch on the kind. It checks nothing, and retakes no
 * lock. */
#ifndef SPK_BENCH_FLAT_EXIT_H
#define SPK_BENCH_FLAT_EXIT_H

#include "support.h"

#include <scopepack/reader.h>

enum { FLAT_REGISTERS, FLAT_FRAME, FLAT_LITERALS, FLAT_CONSTANTS, FLAT_AREA_COUNT };

typedef struct flat_move {
    int32_t offset; /* into the area */
    uint16_t slot;
    uint8_t area, kind;
} flat_move;

typedef struct flat_frame {
    uint32_t method;
    int32_t position;
    uint32_t first_slot;
} flat_frame;

/* The moves of its values are followed by those of its locks' addresses. */
typedef struct flat_site {
    uint32_t first_move, first_frame;
    uint16_t value_count, lock_count, frame_count, slot_count;
} flat_site;

typedef struct flat_unit {
    uint32_t first_site, first_constant;
    const uint64_t *literals;
} flat_unit;

/* All zeros is empty. A kind's slot is (word & mask) + tag. */
typedef struct flat_tables {
    uint64_t masks[256], tags[256];
    SPKI_ARRAY(flat_unit) units;
    SPKI_ARRAY(flat_site) sites;
    SPKI_ARRAY(flat_move) moves;
    SPKI_ARRAY(flat_frame) frames;
    SPKI_ARRAY(uint64_t) constants; /* each once in a unit */
} flat_tables;

/* Add a unit, and then each of its sites in order. A marker is the constant of its index. A site is
 * left empty, and the result is false, if it has nodes, SPK_MEM or SPK_ADDRESS values, a lock that
 * is not on the stack, or 2^16 slots. */
void flat_add_unit(flat_tables *flat);
bool flat_add_site(flat_tables *flat, const spk_unit *unit, uint32_t site);

size_t flat_bytes(const flat_tables *flat);
void flat_release(flat_tables *flat);

/* Register n is registers[n]. */
const flat_site *flat_exit(const flat_tables *flat, const flat_unit *unit, uint32_t number,
                           const uint64_t *registers, const char *frame_base, uint64_t *slots);

#endif
