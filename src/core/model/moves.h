/* A site's values as moves: each loads a word from one of a few sources, and is bound for a slot.
 * All moves are alike, so that the loop which runs them has no branch to mispredict. */
#ifndef SPKI_MODEL_MOVES_H
#define SPKI_MODEL_MOVES_H

#include "base/compiler.h"

#include <scopepack/value.h>

enum {
    SPKI_FROM_ZERO, /* a word that is 0, for a constant */
    SPKI_FROM_FRAME,
    SPKI_FROM_LITERALS,
    SPKI_FROM_FRAME_BASE, /* the word that holds it, for the address of a lock */
    SPKI_FROM_REGISTER,   /* and on: one source for each entry of `registers` */
    SPKI_MOST_MOVES = 240
};

/* Its value is the word at `offset` bytes into the source, plus `addend`. */
typedef struct spki_move {
    uint8_t source;
    uint8_t type;
    uint16_t slot;
    int32_t offset;
    uint64_t addend;
} spki_move;

/* Moves as they are gathered, and what they need of a machine. */
typedef struct spki_moves {
    spki_move *items; /* with room for SPKI_MOST_MOVES */
    uint32_t count;
    uint32_t register_count;
    uint32_t literal_end;
    int32_t lowest, highest; /* offsets into the frame; the wrong way round if there is none */
    bool failed;             /* some value is no move, or there are too many */
    uint16_t registers[SPKI_MOST_MOVES];
} spki_moves;

SPKI_INLINE void spki_start_moves(spki_moves *moves, spki_move *items) {
    moves->items = items;
    moves->count = moves->register_count = moves->literal_end = 0;
    moves->lowest = INT32_MAX;
    moves->highest = INT32_MIN;
    moves->failed = false;
}

/* A dead value adds nothing. */
void spki_add_move(spki_moves *moves, spk_value value, uint32_t slot);

#endif
