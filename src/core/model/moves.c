#include "model/moves.h"

const spki_moves spki_no_moves = {.lowest = {[SPK_STACK] = INT32_MAX},
                                  .highest = {[SPK_REG] = -8,
                                              [SPK_STACK] = INT32_MIN,
                                              [SPK_MEM] = -1,
                                              [SPK_ADDRESS] = -1,
                                              [SPK_LITERAL] = -8,
                                              [SPK_NODE] = -1,
                                              [SPK_MARKER] = -1},
                                  .scales = {[SPK_REG] = 8, [SPK_STACK] = 1, [SPK_LITERAL] = 8}};

void spki_add_move(spki_moves *moves, spk_value value, uint32_t slot) {
    if (moves->next == moves->end || value.kind >= SPKI_SOURCE_COUNT ||
        (value.kind == SPK_LITERAL && value.index > INT32_MAX / sizeof(uint64_t))) {
        moves->refused = true;
    } else if (value.kind != SPK_DEAD) {
        spki_set_move(moves, moves->next++, value, slot);
    }
}
