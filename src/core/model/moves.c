#include "model/moves.h"

#include "base/bits.h"

void spki_add_move(spki_moves *moves, spk_value value, uint32_t slot) {
    spki_move move = {SPKI_FROM_ZERO, value.type, (uint16_t)slot, 0, value.bits};
    if (value.kind == SPK_DEAD) {
        return;
    }
    if (moves->count == SPKI_MOST_MOVES) {
        moves->failed = true;
        return;
    }
    if (value.kind == SPK_STACK) {
        move.source = SPKI_FROM_FRAME;
        move.offset = value.offset;
        moves->lowest = SPKI_MIN(moves->lowest, value.offset);
        moves->highest = SPKI_MAX(moves->highest, value.offset);
    } else if (value.kind == SPK_REG) {
        move.source = (uint8_t)(SPKI_FROM_REGISTER + moves->register_count);
        moves->registers[moves->register_count++] = value.reg;
    } else if (value.kind == SPK_LITERAL && value.index <= INT32_MAX / sizeof(uint64_t)) {
        move.source = SPKI_FROM_LITERALS;
        move.offset = (int32_t)(value.index * sizeof(uint64_t));
        moves->literal_end = SPKI_MAX(moves->literal_end, value.index + 1);
    } else if (value.kind != SPK_CONST) {
        moves->failed = true;
    }
    moves->items[moves->count++] = move;
}
