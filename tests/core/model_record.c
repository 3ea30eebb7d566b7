#include "core/model.h"
#include "support/support.h"

/* `style` chooses among calls that must all mean the same. */
static void record_list(spk_recorder *recorder, model_list list, uint64_t *style) {
    for (uint32_t i = 0; i < list.count;) {
        uint32_t run = 0;
        switch (random_below(style, 3)) {
        case 0:
            run = random_below(style, list.count - i + 1);
            spk_add_values(recorder, list.values + i, run);
            break;
        case 1:
            while (i + run < list.count && list.values[i + run].kind == SPK_DEAD) {
                run++;
            }
            spk_add_dead(recorder, run);
            break;
        default: spk_add_value(recorder, list.values[i + run++]);
        }
        i += run;
    }
}

static void record_frame(spk_recorder *recorder, const model_frame *frame, uint64_t *style) {
    spk_begin_frame(recorder, frame->method, frame->position, frame->flags);
    record_list(recorder, frame->locals, style);
    if (random_below(style, 2) || frame->stack.count) {
        spk_begin_stack(recorder);
        record_list(recorder, frame->stack, style);
    }
    for (uint32_t i = 0; i < frame->monitor_count; i++) {
        const spk_monitor *monitor = &frame->monitors[i];
        spk_add_monitor(recorder, monitor->owner, monitor->lock, monitor->eliminated);
    }
}

static void record_root(spk_recorder *recorder, const spk_root *root, uint64_t *style) {
    const uint8_t first_bit = 1;
    if (random_below(style, 3) == 0) {
        spk_add_roots(recorder, root, 1);
    } else if (root->kind == SPK_ROOT_DERIVED) {
        spk_add_derived_root(recorder, root->place, root->other);
    } else if (root->kind == SPK_ROOT_SAVED) {
        spk_add_saved_register(recorder, root->place, root->other);
    } else if (random_below(style, 2) && root->place.kind == SPK_STACK) {
        spk_add_stack_roots(recorder, root->place.type, root->place.offset, 8, &first_bit, 1);
    } else {
        spk_add_root(recorder, root->place);
    }
}

/* Leaves the site open. */
static spk_site_handle begin_site(spk_recorder *recorder, const model_site *site, int64_t pc,
                                  uint64_t *style) {
    spk_site_handle handle = spk_begin_site(recorder, pc, site->flags);
    /* The nodes come between two frames, or after them all. */
    uint32_t frames_first = site->flags % 2 ? site->frame_count / 2 : site->frame_count;
    for (uint32_t i = 0; i < frames_first; i++) {
        record_frame(recorder, &site->frames[i], style);
    }
    for (uint32_t i = 0; i < site->node_count; i++) {
        spk_begin_node(recorder, (uint8_t)site->nodes[i].op, site->nodes[i].tag);
        record_list(recorder, site->nodes[i].args, style);
    }
    for (uint32_t i = frames_first; i < site->frame_count; i++) {
        record_frame(recorder, &site->frames[i], style);
    }
    if (random_below(style, 2) || site->extra.count) {
        spk_begin_extra(recorder);
        record_list(recorder, site->extra, style);
    }
    if (site->has_map && (random_below(style, 2) || site->root_count == 0)) {
        spk_add_map(recorder);
    }
    for (uint32_t i = 0; i < site->root_count; i++) {
        record_root(recorder, &site->roots[i], style);
    }
    return handle;
}

/* Records some of `source`'s sites, and abandons them all. */
static void take_detour(spk_recorder *recorder, const model_unit *source, uint64_t *style) {
    spk_mark mark = spk_set_mark(recorder);
    bool needs_mark = false;
    for (uint32_t left = source->site_count ? random_below(style, 4) : 0; left > 0; left--) {
        const model_site *site = &source->sites[random_below(style, source->site_count)];
        begin_site(recorder, site, site->pc, style);
        if (random_below(style, 2)) {
            spk_abandon_site(recorder);
            continue;
        }
        needs_mark = true;
        if (left > 1 || random_below(style, 2)) {
            spk_end_site(recorder);
            spk_set_mark(recorder);
        }
    }
    if (needs_mark) {
        spk_abandon_since(recorder, mark);
    }
}

void model_record(spk_recorder *recorder, const model_unit *unit, uint64_t detours) {
    uint64_t style = detours;
    model_unit other = detours ? model_generate(detours) : (model_unit){0};
    for (uint32_t i = 0; i < unit->site_count; i++) {
        int64_t pc = detours ? (int64_t)random_below(&style, 3) - 1 : unit->sites[i].pc;
        if (detours && random_below(&style, 3) == 0) {
            /* Sites of the unit itself tempt later ones to share the discarded bytes. */
            take_detour(recorder, random_below(&style, 2) ? unit : &other, &style);
        }
        unit->sites[i].handle = begin_site(recorder, &unit->sites[i], pc, &style);
        spk_end_site(recorder);
    }
    for (uint32_t i = 0; detours && i < unit->site_count; i++) {
        spk_set_pc(recorder, unit->sites[i].handle, unit->sites[i].pc);
    }
    spk_set_code_size(recorder, unit->code_size);
    spk_set_frame_size(recorder, unit->frame_size);
    model_free(&other);
}
