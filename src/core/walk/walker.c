/* A walker's life, and the walk frame by frame. */
#include "walk/walker.h"

#include "base/bits.h"
#include "walk/root_rules.h"

#include <inttypes.h>

/* ---- The walker ---- */

static const char *walker_find_fault(const spk_walker_options *options) {
    if (options->sp_register == options->fp_register ||
        SPKI_MAX(options->sp_register, options->fp_register) >= options->register_count) {
        return "`sp_register` or `fp_register` is the other, or past `register_count`";
    }
    if (options->saved_fp_offset > 0 ||
        (options->saved_fp_offset == 0 && !options->steps_by_size)) {
        return "`saved_fp_offset` is not negative";
    }
    if (options->saved_fp_offset == options->return_offset) {
        return "`saved_fp_offset` is where the return address lies";
    }
    return NULL;
}

SPKI_COLD spk_walker *spk_walker_create(spk_code_map *map, const spk_walker_options *options,
                                        const spk_allocator *allocator) {
    spk_walker_options taken;
    bool has_size = SPKI_TAKE_SIZED(spk_walker_options, &taken, options, NULL) == SPK_OK;
    if (taken.return_offset == 0) {
        taken.return_offset = -(int32_t)sizeof(uintptr_t);
    }
    spki_site_cache cache;
    size_t cache_size = SPKI_MIN(taken.cache_size - 1, (size_t)SPKI_MOST_CACHE_BYTES - 1) + 1;
    size_t cache_at =
        (sizeof(spk_walker) + sizeof(spk_register) * 2 * taken.register_count + 7) / 8 * 8;
    size_t size = cache_at + spki_size_cache(&cache, cache_size);
    spk_allocator kept = spki_allocator_or_libc(allocator);
    spk_walker *walker = map ? spki_allocate(&kept, 1, size) : NULL;
    if (!walker) {
        return NULL;
    }
    memset(walker, 0, sizeof *walker);
    walker->map = map;
    walker->allocator = kept;
    walker->size = size;
    walker->cache = cache;
    walker->options = taken;
    walker->options_fault =
        has_size ? walker_find_fault(&taken) : "the options lack their `struct_size`";
    walker->least_fixed_size = spki_least_fixed_size(&taken);
    walker->registers = (spk_register *)(walker + 1);
    spki_place_cache(&walker->cache, (char *)walker + cache_at);
    walker->machine = (spk_machine){.struct_size = sizeof walker->machine,
                                    .registers = walker->registers,
                                    .register_count = taken.register_count,
                                    .types = taken.types};
    walker->frame.machine = &walker->machine;
    return walker;
}

SPKI_COLD void spk_walker_destroy(spk_walker *walker) {
    if (walker) {
        spk_allocator allocator = walker->allocator;
        spki_close_view(&walker->view);
        spki_release(&allocator, walker, 1, walker->size);
    }
}

/* ---- Beginning and ending ---- */

SPKI_COLD bool spki_fail_walk(spk_walker *walker, spk_status status, const char *cause) {
    walker->phase = SPKI_WALK_STOPPED;
    walker->status = spki_fail(walker->is_quiet ? NULL : &walker->error, status,
                               "the frame at 0x%" PRIxPTR " with sp 0x%" PRIxPTR ": %.400s",
                               walker->frame.address, walker->frame.sp, cause);
    return false;
}

static bool walker_move_to(spk_walker *walker, const spk_stack_top *top) {
    if (!top->return_slot) {
        walker->phase = SPKI_WALK_STOPPED;
        return false;
    }
    walker->frame.return_slot = top->return_slot;
    walker->frame.sp = walker->stack_start = top->sp;
    walker->stack_end = top->stack_end;
    if (top->sp < sizeof(uintptr_t) || top->sp > top->stack_end) {
        walker->frame.address = *top->return_slot;
        return spki_fail_walk(walker, SPK_ERROR_BAD_INPUT,
                              "it is not within its stack: see `stack_end`");
    }
    size_t count = walker->options.register_count;
    size_t given = top->registers ? SPKI_MIN(top->register_count, count) : 0;
    if (given) {
        memmove(walker->registers, top->registers, given * sizeof(spk_register));
    }
    memset(walker->registers + given, 0, (count - given) * sizeof(spk_register));
    walker->registers[walker->options.sp_register] =
        (spk_register){.data = &walker->frame.sp, .size = sizeof walker->frame.sp};
    return true;
}

SPKI_NOINLINE void spki_begin_walk(spk_walker *walker, const spk_stack_top *top, bool is_quiet) {
    spki_close_view(&walker->view);
    spki_open_view(walker->map, &walker->view);
    walker->ahead_address = 0;
    walker->is_quiet = is_quiet;
    walker->status = SPK_OK;
    walker->phase = SPKI_WALK_AT_TOP;
    if (SPKI_UNLIKELY(walker->options_fault || !top)) {
        walker->phase = SPKI_WALK_STOPPED;
        walker->status = spki_fail(is_quiet ? NULL : &walker->error, SPK_ERROR_MISUSE, "%s",
                                   top ? walker->options_fault : "no top of a stack was given");
    } else {
        walker_move_to(walker, top);
    }
}

void spk_walk_begin(spk_walker *walker, const spk_stack_top *top) {
    if (walker) {
        spki_begin_walk(walker, top, false);
    }
}

SPKI_NOINLINE spk_status spk_walk_end(spk_walker *walker, spk_error *error) {
    if (!walker) {
        return spki_fail_memory(error);
    }
    spk_status status = walker->status;
    spki_close_view(&walker->view);
    walker->phase = SPKI_WALK_STOPPED;
    walker->status = SPK_OK;
    if (status != SPK_OK && error) {
        *error = walker->error;
    }
    return status;
}

/* ---- Frames ---- */

SPKI_NOINLINE bool spki_describe_frame(spk_walker *walker, const spki_cached_site *site,
                                       spk_unit *unit) {
    spk_walk_frame *frame = &walker->frame;
    frame->code = NULL;
    frame->site = site ? site->site : SPK_NO_SITE;
    frame->handler = 0;
    if (site) {
        spki_found_code code = spki_code_returned_to(walker, frame->address);
        if (!code.entry) {
            return spki_fail_walk(walker, SPK_ERROR_UNAVAILABLE, "its code is being removed");
        }
        walker->code = spki_whole_code(code);
        frame->code = &walker->code;
        if (unit) {
            spk_open(unit, frame->code->blob, frame->code->blob_size);
        }
    }
    const spk_walker_options *options = &walker->options;
    uintptr_t base = 0; /* which puts every SPK_STACK place out of bounds */
    spki_register_value(walker, options->base_is_sp ? options->sp_register : options->fp_register,
                        &base);
    walker->machine.frame_base = base;
    /* A size of 0 would mean no bounds. */
    bool is_empty = walker->stack_start == walker->stack_end;
    walker->machine.memory_start = is_empty ? 0 : walker->stack_start;
    walker->machine.memory_size = is_empty ? 1 : walker->stack_end - walker->stack_start;
    return true;
}

SPKI_NOINLINE bool spki_step_over(spk_walker *walker) {
    const spk_walker_options *options = &walker->options;
    spk_stack_top caller = {0};
    if (options->step_over) {
        spki_describe_frame(walker, NULL, NULL);
        if (!options->step_over(options->context, &walker->frame, &caller)) {
            return spki_fail_walk(walker, SPK_ERROR_HOST, "the host cannot step over it");
        }
    } else if (walker->frame.address != 0) {
        return spki_fail_walk(walker, SPK_ERROR_UNAVAILABLE,
                              "it is not in the map, and there is no `step_over`");
    }
    return walker_move_to(walker, &caller);
}

/* ---- Steps ---- */

/* False, with some of `caller` set, if the blob must be read instead. */
static SPKI_NOINLINE bool walker_follow_saves(const spk_walker *walker,
                                              const spki_cached_site *site, spk_register *caller) {
    const spki_root_plan *plan = &site->plan;
    uintptr_t base;
    if (!SPKI_FOR_SPEED || site->flags & SPKI_SITE_LACKS_PLAN ||
        !spki_register_value(walker, plan->base, &base) ||
        !spki_plan_is_within(plan, base, walker->stack_start, walker->stack_end)) {
        return false;
    }
    for (size_t end = spki_plan_item_count(plan), i = end - plan->save_count; i < end; i++) {
        spki_planned_register save = plan->items[i].reg;
        if (save.reg >= walker->options.register_count) {
            return false;
        }
        caller[save.reg].data = spki_address_to_pointer(spki_offset_from(base, save.offset));
        caller[save.reg].size = spki_machine_type(&walker->machine, save.type).width;
    }
    return true;
}

static SPKI_COLD bool walker_read_saves(spk_walker *walker, const spki_cached_site *site,
                                        spk_register *caller) {
    spk_unit unit;
    spk_error cause;
    size_t count = walker->options.register_count;
    if (!spki_describe_frame(walker, site, &unit)) {
        return false;
    }
    spk_status status = spki_find_site_saves(&unit, site->site, &walker->machine, caller, count,
                                             walker->is_quiet ? NULL : &cause);
    for (size_t reg = 0; reg < count; reg++) {
        caller[reg].data = spki_address_to_pointer(spki_location_address(&caller[reg]));
    }
    return status == SPK_OK || spki_fail_walk(walker, status, cause.message);
}

static SPKI_COLD bool walker_fail_damaged(spk_walker *walker) {
    return spki_fail_walk(walker, SPK_ERROR_BAD_INPUT,
                          "the stack is damaged: its caller is not above it, in the stack");
}

/* Each step goes up, so every walk ends. */
SPKI_NOINLINE bool spki_step(spk_walker *walker, const spki_cached_site *site) {
    uintptr_t origin, sp = walker->frame.sp, end = walker->stack_end;
    if (SPKI_UNLIKELY(site->flags & SPKI_SITE_SAVES_PAST_TABLE)) {
        return spki_fail_walk(walker, SPK_ERROR_LIMIT, "it saves a register past `register_count`");
    }
    if (SPKI_UNLIKELY(site->flags & SPKI_SITE_LACKS_STEP ||
                      !spki_register_value(walker, site->step_register, &origin))) {
        return spki_fail_walk(walker, SPK_ERROR_UNAVAILABLE,
                              site->flags & SPKI_SITE_LACKS_STEP
                                  ? "its step is not known, or its frame size is 0"
                                  : "the register that it is stepped from was not saved");
    }
    uintptr_t caller_sp = origin + site->frame_size;
    uintptr_t slot = caller_sp + (uintptr_t)site->return_offset;
    if (SPKI_UNLIKELY(caller_sp <= sp || caller_sp > end || !spki_is_stack_word(slot, sp, end) ||
                      slot % sizeof slot != 0)) {
        return walker_fail_damaged(walker);
    }
    /* A map may save one register in another, so then the caller's table is built beside ours. */
    size_t count = walker->options.register_count;
    spk_register *caller = walker->registers;
    if (SPKI_UNLIKELY(site->flags & SPKI_SITE_HAS_OWN_SAVES)) {
        caller = memmove(caller + count, caller, count * sizeof *caller);
    }
    for (const spk_saved_register *save = spki_cached_saves(site); (const void *)save != site;
         save++) {
        uintptr_t place = caller_sp + (uintptr_t)save->offset;
        if (SPKI_UNLIKELY(!spki_is_stack_word(place, sp, end))) {
            return walker_fail_damaged(walker);
        }
        spki_set_saved(&caller[save->reg], place);
    }
    if (SPKI_UNLIKELY(caller != walker->registers)) {
        if (!walker_follow_saves(walker, site, caller) &&
            !walker_read_saves(walker, site, caller)) {
            return false;
        }
        memmove(walker->registers, caller, count * sizeof *caller);
    }
    walker->frame.sp = caller_sp;
    walker->frame.return_slot = spki_address_to_pointer(slot);
    return true;
}

/* ---- Frame by frame ---- */

SPKI_NOINLINE bool spki_next_frame(spk_walker *walker) {
    if (walker->phase == SPKI_WALK_STOPPED ||
        (walker->phase == SPKI_WALK_ON_FRAME &&
         !(walker->site ? spki_step(walker, walker->site) : spki_step_over(walker)))) {
        return false;
    }
    walker->phase = SPKI_WALK_AT_TOP; /* in case `recover` does not return */
    walker->site = spki_identify_frame(walker, walker->frame.return_slot, walker->frame.sp);
    bool is_end = !walker->site && walker->frame.address == 0 && !walker->options.step_over;
    walker->phase = is_end ? SPKI_WALK_STOPPED : SPKI_WALK_ON_FRAME;
    return !is_end;
}

/* Describes the frame that the walk has come to. */
static const spk_walk_frame *walker_give_frame(spk_walker *walker) {
    const spki_cached_site *site = walker->site;
    bool has_handler = site && site->flags & SPKI_SITE_HAS_HANDLER;
    spk_unit unit;
    if (!spki_describe_frame(walker, site, has_handler ? &unit : NULL)) {
        return NULL;
    }
    if (has_handler) {
        walker->frame.handler = walker->code.start + (uintptr_t)spk_site_handler(&unit, site->site);
    }
    return &walker->frame;
}

const spk_walk_frame *spk_walk_next(spk_walker *walker) {
    return walker && spki_next_frame(walker) ? walker_give_frame(walker) : NULL;
}

const spk_walk_frame *spk_walk_to_handler(spk_walker *walker) {
    while (walker && spki_next_frame(walker)) {
        if (!walker->site || walker->site->flags & SPKI_SITE_HAS_HANDLER) {
            return walker_give_frame(walker);
        }
    }
    return NULL;
}
