/* The life of an spk_deopt, and the last step of a run: the locks and the result. */
#include "base/sized.h"
#include "deopt/state.h"

/* AddressSanitizer may keep variables off the stack, so their addresses are the second choice. */
#if defined(__GNUC__)
#define DEOPT_STACK_POSITION(variable) ((uintptr_t)__builtin_frame_address(0))
#else
#define DEOPT_STACK_POSITION(variable) ((uintptr_t)(&(variable)))
#endif

static const spk_deopt_result deopt_empty_result = {.failed_node = SPK_NO_NODE};

SPKI_COLD spk_deopt *spk_deopt_create(const spk_host *host, const spk_allocator *allocator) {
    spk_allocator kept = spki_allocator_or_libc(allocator);
    spk_deopt *deopt = spki_allocate_zeroed(&kept, 1, sizeof *deopt);
    if (!deopt) {
        return NULL;
    }
    deopt->allocator = kept;
    spki_deopt_end(deopt);
    SPKI_TAKE_SIZED(spk_host, &deopt->host, host, &deopt->host_fault);
    return deopt;
}

bool spki_deopt_reserve(spk_deopt *deopt, void *array, size_t needed, size_t item_size) {
    bool has_room = spki_reserve(&deopt->allocator, array, needed, item_size);
    if (!has_room) {
        spki_fail_memory(deopt->error);
    }
    return has_room;
}

void spki_deopt_end(spk_deopt *deopt) {
    /* A handle is off the list before it is released, as `release` may not return. */
    while (deopt->host.release && deopt->handles.count > 0) {
        deopt->host.release(deopt->host.context, deopt->handles.items[--deopt->handles.count]);
    }
    deopt->handles.count = 0;
    deopt->slots.count = 0;
    deopt->monitors.count = 0;
    deopt->chunk = NULL;
    deopt->result = deopt_empty_result;
}

void spk_deopt_clear(spk_deopt *deopt) {
    if (!deopt) {
        return;
    }
    /* Nothing tells us when a callback leaves, but one that is still running lies deeper in the
     * stack than the call that runs it. Its data must stay as they are. */
    uintptr_t here = DEOPT_STACK_POSITION(deopt);
    if (deopt->phase != SPKI_DEOPT_IDLE && here < deopt->stack_mark) {
        deopt->phase = deopt->phase == SPKI_DEOPT_REFUSED ? SPKI_DEOPT_BUSY : SPKI_DEOPT_ABANDONED;
        return;
    }
    deopt->phase = SPKI_DEOPT_BUSY; /* a release may run a finalizer, which may deoptimize */
    deopt->stack_mark = here;
    spki_deopt_end(deopt);
    deopt->phase = SPKI_DEOPT_IDLE;
}

SPKI_COLD void spki_deopt_release_arrays(spk_deopt *deopt) {
    static const spki_array_member arrays[] = {
        SPKI_ARRAY_MEMBER(spk_deopt, slots),
        SPKI_ARRAY_MEMBER(spk_deopt, handles),
        SPKI_ARRAY_MEMBER(spk_deopt, nodes),
        SPKI_ARRAY_MEMBER(spk_deopt, monitors),
        SPKI_ARRAY_MEMBER(spk_deopt, frames),
        SPKI_ARRAY_MEMBER(spk_deopt, recorded_frames),
        SPKI_ARRAY_MEMBER(spk_deopt, recorded_monitors),
        SPKI_ARRAY_MEMBER(spk_deopt, recorded_values),
    };
    while (deopt->first_chunk) {
        spki_wide_chunk *chunk = deopt->first_chunk;
        deopt->first_chunk = chunk->next;
        spki_release(&deopt->allocator, chunk, 1, sizeof *chunk);
    }
    spki_release_members(&deopt->allocator, deopt, arrays, SPKI_COUNT_OF(arrays));
}

SPKI_COLD void spk_deopt_destroy(spk_deopt *deopt) {
    if (!deopt) {
        return;
    }
    deopt->phase = SPKI_DEOPT_IDLE;
    spk_deopt_clear(deopt);
    spki_deopt_release_arrays(deopt);
    spk_allocator allocator = deopt->allocator;
    spki_release(&allocator, deopt, 1, sizeof *deopt);
}

const spk_deopt_result *spk_deopt_result_of(const spk_deopt *deopt) {
    return deopt ? &deopt->result : &deopt_empty_result;
}

/* Also after a failure, with the owners that the run got to. */
static void deopt_deliver_monitors(spk_deopt *deopt) {
    for (size_t i = 0; i < deopt->monitors.count; i++) {
        if (deopt->slots.items[i].form <= SPK_DATUM_HANDLE) {
            deopt->monitors.items[i].owner = deopt->slots.items[i];
        }
    }
    deopt->result.monitors = deopt->monitors.items;
    deopt->result.monitor_count = deopt->monitors.count;
}

spk_status spki_deopt_retake_locks(spk_deopt *deopt) {
    deopt_deliver_monitors(deopt);
    const spk_host *host = &deopt->host;
    for (size_t i = 0; i < deopt->monitors.count; i++) {
        spk_deopt_monitor *monitor = &deopt->monitors.items[i];
        if (monitor->eliminated &&
            (!host->lock || !host->lock(host->context, &monitor->owner, monitor->lock_address))) {
            return spki_host_failed(deopt, SPK_CALLBACK_LOCK, host->lock, i);
        }
        monitor->held = true;
    }
    return SPK_OK;
}

static void deopt_deliver_frames(spk_deopt *deopt) {
    const spk_deopt_monitor *monitors = deopt->monitors.items;
    const spk_datum *values = &deopt->slots.items[deopt->monitors.count];
    size_t count = deopt->site.frame_count;
    for (size_t i = 0; i < count; i++) {
        const spk_frame *recorded = &deopt->site.frames[count - 1 - i];
        deopt->frames.items[i] = (spk_deopt_frame){
            .method = recorded->method,
            .position = recorded->position,
            .flags = recorded->flags,
            .local_count = recorded->local_count,
            .stack_count = recorded->values.count - recorded->local_count,
            .monitor_count = recorded->monitors.count,
            .locals = values,
            .stack = values + recorded->local_count,
            .monitors = monitors,
        };
        values += recorded->values.count;
        monitors += recorded->monitors.count;
    }
    deopt->result.frames = deopt->frames.items;
    deopt->result.frame_count = count;
    deopt->result.extra = values;
    deopt->result.extra_count = deopt->site.extra.count;
}

spk_status spk_deopt_run(spk_deopt *deopt, const spk_unit *unit, uint32_t site,
                         const spk_machine *machine, spk_error *error) {
    if (!deopt) {
        return spki_fail_memory(error);
    }
    if (deopt->host_fault.status != SPK_OK) {
        return spki_fail(error, deopt->host_fault.status, "%s", deopt->host_fault.message);
    }
    if (deopt->phase == SPKI_DEOPT_BUSY || deopt->phase == SPKI_DEOPT_REFUSED) {
        deopt->phase = SPKI_DEOPT_REFUSED;
        return spki_fail(error, SPK_ERROR_MISUSE,
                         "a callback ran the spk_deopt that called it, or left it uncleared");
    }
    deopt->phase = SPKI_DEOPT_BUSY;
    deopt->stack_mark = DEOPT_STACK_POSITION(deopt);
    spki_deopt_end(deopt);

    spk_status status = spki_deopt_begin(deopt, unit, site, machine, error);
    if (status == SPK_OK) {
        status = spki_deopt_make_values(deopt);
    }
    if (status == SPK_OK) {
        status = spki_deopt_retake_locks(deopt);
    } else {
        deopt_deliver_monitors(deopt);
    }
    if (status == SPK_OK) {
        deopt_deliver_frames(deopt);
    }
    deopt->result.failed_node = deopt->current_node;
    deopt->phase = SPKI_DEOPT_IDLE;
    return status;
}
