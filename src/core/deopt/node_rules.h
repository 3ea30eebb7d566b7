/* How selects and pieces are computed, for both deoptimization and the debugger's read. */
#ifndef SPKI_DEOPT_NODE_RULES_H
#define SPKI_DEOPT_NODE_RULES_H

#include "deopt/machine.h"
#include "model/nodes.h"

/* Gives the arg of a select that `selector` picks. */
spk_status spki_choose_arm(const spk_unit *unit, const spk_node *select, const spk_datum *selector,
                           spk_value *arm, spk_error *error);

/* Pieces joined so far. Start with `width` at 0. */
typedef struct spki_joined {
    uint32_t width;
    uint8_t bytes[SPK_MAX_WIDTH]; /* least significant first, until spki_finish_pieces */
} spki_joined;

spk_status spki_add_piece(spki_joined *joined, const spk_machine *machine, const spk_datum *piece,
                          spk_error *error);

/* A wide result points into `joined`. No pieces make a dead value. */
spk_datum spki_finish_pieces(spki_joined *joined);

/* Reads and joins the args of an SPK_OP_TYPED_PIECES. A wide result points into `joined`. */
spk_status spki_read_typed_pieces(const spk_unit *unit, const spk_machine *machine,
                                  const spk_node *node, spki_joined *joined, spk_datum *out,
                                  spk_error *error);

#endif
