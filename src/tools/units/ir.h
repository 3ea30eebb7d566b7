/* Decoded sites in flat arrays. The importer holds one site at a time. The benchmark holds a whole
 * workload, as the IR from which both recorders are fed. */
#ifndef SPKI_UNITS_IR_H
#define SPKI_UNITS_IR_H

#include "base/memory.h"

#include <scopepack/recorder.h>

typedef struct spki_ir_span {
    uint32_t first, count;
} spki_ir_span;

typedef struct spki_ir_frame {
    uint32_t method;
    int32_t position;
    spki_ir_span locals, stack, monitors;
} spki_ir_frame;

typedef struct spki_ir_node {
    uint8_t op;
    uint32_t tag;
    spki_ir_span args;
} spki_ir_node;

typedef struct spki_ir_site {
    uint32_t pc, flags;
    bool has_map;
    spki_ir_span frames; /* outermost first */
    spki_ir_span nodes, roots;
} spki_ir_site;

/* All zeros is empty. */
typedef struct spki_ir {
    SPKI_ARRAY(spki_ir_site) sites;
    SPKI_ARRAY(spki_ir_frame) frames;
    SPKI_ARRAY(spki_ir_node) nodes;
    SPKI_ARRAY(spk_value) values;
    SPKI_ARRAY(spk_monitor) monitors;
    SPKI_ARRAY(spk_root) roots;
} spki_ir;

void spki_ir_clear(spki_ir *ir);
void spki_ir_release(spki_ir *ir, const spk_allocator *allocator);

void spki_ir_record_site(const spki_ir *ir, const spki_ir_site *site, spk_recorder *recorder);

#endif
