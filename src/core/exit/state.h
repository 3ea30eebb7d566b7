/* The inside of an spk_exit.
 *
 *   direct.c   finds a site's plan in the cache, and runs it if the machine has all that it needs;
 *   plan.c     decodes a site into a plan, and keeps the cache;
 *   general.c  does every other exit through an spk_deopt. Only it reports errors, so the direct
 *              path cannot word one differently, and only it calls the host, so no plan is in use
 *              when a callback exits again. */
#ifndef SPKI_EXIT_STATE_H
#define SPKI_EXIT_STATE_H

#include "deopt/state.h"
#include "model/moves.h"

#include <scopepack/exit.h>

enum {
    SPKI_TYPE_COUNT = 256,
    SPKI_TYPE_OF_SLOT = SPK_FIRST_HOST_TYPE - 1, /* no value has it; its rule changes nothing */
    SPKI_MOST_PLANNED_FRAMES = 32,
    SPKI_MOST_MOVES = 256,
    SPKI_MOST_PLANNED_REGISTERS = 512,
    /* No value of this kind is planned. As a source, it is the word that holds the frame's base. */
    SPKI_FROM_FRAME_BASE = SPK_ADDRESS
};

/* What keeps a type from the direct path. */
enum { SPKI_TYPE_IS_BOXED = 1, SPKI_TYPE_HAS_NO_WIDTH = 2 };

/* A site is asked for by its number, or by this plus its pc. */
#define SPKI_KEY_OF_PC ((uint64_t)1 << 32)

/* In the cache, a plan comes after its frames. */
typedef struct spki_plan {
    const void *blob;
    uint64_t version, key;
    uint32_t next_in_bucket, older; /* offsets from the spk_exit, or 0 */
    spk_exit_result result;
    uint32_t literal_count; /* that it needs */
    int32_t window_offset;  /* the moves load from this part of the frame */
    uint32_t window_size;
    uint16_t register_count, move_count;
    spki_move moves[];
} spki_plan;

/* An exit on the general path. Levels are kept once made, and never move. */
typedef struct spki_exit_level {
    struct spki_exit_level *outer, *inner;
    spk_exit_result result;
    spk_deopt deopt;
} spki_exit_level;

struct spk_exit {
    /* Plans are appended, and all are dropped when the cache is full. These are offsets too. */
    uint32_t bucket_mask, newest;
    uint32_t plans_start, plans_end, last_start, size;

    bool rules_only_tag; /* no rule shifts or extends a sign */
    size_t depth;
    spki_exit_level *first_level, *level; /* the latter is null at depth 0 */

    spk_exit_options options;
    spk_host host;
    spk_allocator allocator;

    /* A type's rule, as ((word & mask) ^ sign) * factor + addend. */
    uint64_t masks[SPKI_TYPE_COUNT], signs[SPKI_TYPE_COUNT];
    uint64_t factors[SPKI_TYPE_COUNT], addends[SPKI_TYPE_COUNT];
    uint8_t obstacles[SPKI_TYPE_COUNT];

    /* Scratch for a plan, and for its run. */
    spk_frame recorded_frames[SPKI_MOST_PLANNED_FRAMES];
    union {
        spk_monitor recorded_monitors[SPKI_MOST_PLANNED_FRAMES];
        uint64_t register_words[SPKI_MOST_PLANNED_REGISTERS];
    };

    spk_error fault; /* why the options were refused, if they were */

    _Alignas(spki_plan) uint32_t buckets[]; /* and then the plans */
};

enum {
    SPKI_LARGEST_PLAN = SPKI_MOST_PLANNED_FRAMES * sizeof(spk_exit_frame) + sizeof(spki_plan) +
                        SPKI_MOST_MOVES * sizeof(spki_move)
};

SPKI_INLINE uint64_t spki_slot_by_rule(const spk_exit *exits, size_t type, uint64_t word) {
    return ((word & exits->masks[type]) ^ exits->signs[type]) * exits->factors[type] +
           exits->addends[type];
}

SPKI_INLINE uint32_t *spki_bucket_of(spk_exit *exits, const void *blob, uint64_t key) {
    uint64_t hash = (uintptr_t)blob * 0x9e3779b97f4a7c15U + key * 0xc2b2ae3d27d4eb4fU;
    return &exits->buckets[hash >> 40 & exits->bucket_mask];
}

SPKI_INLINE spki_plan *spki_plan_at(spk_exit *exits, size_t offset) {
    return (spki_plan *)((char *)exits + offset);
}

SPKI_INLINE uint32_t spki_site_of_key(const spk_unit *unit, uint64_t key) {
    return key < SPKI_KEY_OF_PC ? (uint32_t)key : spk_find_site(unit, (uint32_t)key);
}

SPKI_INLINE void spki_fill_dead_slots(const spk_exit *exits, uint64_t *slots, size_t count) {
    if (exits->options.fills_dead) {
        for (uint64_t dead = exits->options.dead_slot; count > 0; count--) {
            *slots++ = dead;
        }
    }
}

/* ---- plan.c ---- */

/* Adds a plan to the cache. Null if there is no such site, or no room for its frames. */
const spki_plan *spki_plan_exit(spk_exit *exits, const spk_exit_unit *given, uint64_t key);

/* Sets `frames`, and all of `result` but `direct`. */
void spki_lay_out_slots(const spk_exit *exits, const spki_site_outline *site,
                        spk_exit_frame *frames, spk_exit_result *result);

/* ---- general.c ---- */

spk_status spki_exit_generally(spk_exit *exits, const spk_exit_unit *given, uint64_t key,
                               const spk_machine *machine, spk_exit_target *target,
                               spk_error *error);

#endif
