/* A site's values as moves: each loads a word from one of a few sources, and is bound for a slot.
 * All moves are alike, so neither making them nor running them branches on a value's kind. */
#ifndef SPKI_MODEL_MOVES_H
#define SPKI_MODEL_MOVES_H

#include "base/bits.h"

#include <scopepack/value.h>

enum { SPKI_SOURCE_COUNT = SPK_MARKER + 1 };

/* Its value is the word at `offset` bytes into the source, plus `addend`. A source is a kind: the
 * registers and the literals are rows of words, and that of a constant is a word that is 0. */
typedef struct spki_move {
    uint8_t source;
    uint8_t type;
    uint16_t slot;
    int32_t offset;
    uint64_t addend;
} spki_move;

/* Moves as they are gathered, and what they need of a machine. */
typedef struct spki_moves {
    /* The offsets that each source is read at. Those of an unread stack are the wrong way round; an
     * unread row's highest is that of word -1; any other's is negative until it is read. */
    int32_t lowest[SPKI_SOURCE_COUNT], highest[SPKI_SOURCE_COUNT];
    uint32_t scales[SPKI_SOURCE_COUNT]; /* from a value's register, offset or index to bytes */
    uint8_t refused;          /* not 0 if a type had an obstacle, or a value did not fit */
    const uint8_t *obstacles; /* by type */
    spki_move *next, *end;
} spki_moves;

/* To start from. The pointers are left to the caller. */
SPKI_INTERNAL const spki_moves spki_no_moves;

/* For a live value of a known kind, whose index is below 2^28. The caller has room at `move`. */
SPKI_INLINE void spki_set_move(spki_moves *moves, spki_move *move, spk_value value, uint32_t slot) {
    _Static_assert(offsetof(spki_move, type) == offsetof(spk_value, type) &&
                       offsetof(spki_move, addend) == offsetof(spk_value, bits),
                   "a move is a value with a slot for its register");
    size_t kind = value.kind;
    int32_t offset = (int32_t)((value.index + value.reg) * moves->scales[kind]);
    memcpy(move, &value, sizeof value);
    move->slot = (uint16_t)slot;
    move->offset = offset;
    moves->lowest[kind] = SPKI_MIN(moves->lowest[kind], offset);
    moves->highest[kind] = SPKI_MAX(moves->highest[kind], offset);
    moves->refused |= moves->obstacles[value.type];
}

/* For any value. A dead one adds nothing. */
void spki_add_move(spki_moves *moves, spk_value value, uint32_t slot);

#endif
