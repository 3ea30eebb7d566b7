#include "units/ir.h"

void spki_ir_clear(spki_ir *ir) {
    ir->sites.count = ir->frames.count = ir->nodes.count = 0;
    ir->values.count = ir->monitors.count = ir->roots.count = 0;
}

void spki_ir_release(spki_ir *ir, const spk_allocator *allocator) {
    SPKI_RELEASE_ARRAY(allocator, ir->sites);
    SPKI_RELEASE_ARRAY(allocator, ir->frames);
    SPKI_RELEASE_ARRAY(allocator, ir->nodes);
    SPKI_RELEASE_ARRAY(allocator, ir->values);
    SPKI_RELEASE_ARRAY(allocator, ir->monitors);
    SPKI_RELEASE_ARRAY(allocator, ir->roots);
}

static void record_frame(const spki_ir *ir, const spki_ir_frame *frame, spk_recorder *recorder) {
    if (ir->values.items && frame->monitors.count == 0 &&
        frame->stack.first == frame->locals.first + frame->locals.count) {
        spk_add_frame(recorder, frame->method, frame->position, 0,
                      ir->values.items + frame->locals.first,
                      (size_t)frame->locals.count + frame->stack.count, frame->locals.count);
        return;
    }
    spk_begin_frame(recorder, frame->method, frame->position, 0);
    if (frame->locals.count) {
        spk_add_values(recorder, &ir->values.items[frame->locals.first], frame->locals.count);
    }
    if (frame->stack.count) {
        spk_begin_stack(recorder);
        spk_add_values(recorder, &ir->values.items[frame->stack.first], frame->stack.count);
    }
    for (uint32_t i = 0; i < frame->monitors.count; i++) {
        const spk_monitor *monitor = &ir->monitors.items[frame->monitors.first + i];
        spk_add_monitor(recorder, monitor->owner, monitor->lock, monitor->eliminated);
    }
}

void spki_ir_record_site(const spki_ir *ir, const spki_ir_site *site, spk_recorder *recorder) {
    spk_begin_site(recorder, site->pc, site->flags);
    for (uint32_t i = 0; i < site->frames.count; i++) {
        record_frame(ir, &ir->frames.items[site->frames.first + i], recorder);
    }
    for (uint32_t i = 0; i < site->nodes.count; i++) {
        const spki_ir_node *node = &ir->nodes.items[site->nodes.first + i];
        spk_begin_node(recorder, node->op, node->tag);
        spk_add_values(recorder, &ir->values.items[node->args.first], node->args.count);
    }
    if (site->roots.count) {
        spk_add_roots(recorder, &ir->roots.items[site->roots.first], site->roots.count);
    } else if (site->has_map) {
        spk_add_map(recorder);
    }
    spk_end_site(recorder);
}
