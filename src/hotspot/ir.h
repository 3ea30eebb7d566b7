/* Decoded sites in flat arrays. The importer holds one site at a time. The benchmark holds a whole
 * workload, as the IR from which both recorders are fed. */
#ifndef SPK_HOTSPOT_IR_H
#define SPK_HOTSPOT_IR_H

#include "base/memory.h"

#include <scopepack/recorder.h>

typedef struct spk_ir_span {
    uint32_t first, count;
} spk_ir_span;

typedef struct spk_ir_frame {
    uint32_t method;
    int32_t position;
    spk_ir_span locals, stack, monitors;
} spk_ir_frame;

typedef struct spk_ir_node {
    uint8_t op;
    uint32_t tag;
    spk_ir_span args;
} spk_ir_node;

typedef struct spk_ir_site {
    uint32_t pc, flags;
    bool has_map;
    spk_ir_span frames; /* outermost first */
    spk_ir_span nodes, roots;
} spk_ir_site;

/* All zeros is empty. */
typedef struct spk_ir {
    SPK_ARRAY(spk_ir_site) sites;
    SPK_ARRAY(spk_ir_frame) frames;
    SPK_ARRAY(spk_ir_node) nodes;
    SPK_ARRAY(spk_value) values;
    SPK_ARRAY(spk_monitor) monitors;
    SPK_ARRAY(spk_root) roots;
} spk_ir;

void spk_ir_clear(spk_ir *ir);
void spk_ir_release(spk_ir *ir, const spk_allocator *allocator);

void spk_ir_record_site(const spk_ir *ir, const spk_ir_site *site, spk_recorder *recorder);

#endif
