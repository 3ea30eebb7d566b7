/* Whole stacks: the map from an address to its unit, and the walker that goes from frame to frame
 * to visit roots, list calls, find a handler or take a sample. docs/walking.md is the guide.
 *
 * Only spk_code_map_add, spk_code_map_remove and the two `create` functions allocate. A null map or
 * walker acts as one that has run out of memory. Stacks are in this process, and grow down. */
#ifndef SCOPEPACK_WALK_H
#define SCOPEPACK_WALK_H

#include <scopepack/deopt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The code map ---- */

/* Where this unit has no GC map it has no roots, as in a stub or a function with no safepoint.
 * Without this flag such a frame fails spk_walk_roots. */
#define SPK_CODE_NO_ROOTS 1U

/* A unit of compiled code. Its sites' pcs count from `start`. This struct never grows. */
typedef struct spk_code {
    uintptr_t start;
    const void *blob; /* borrowed, and trusted as by spk_open; null for a unit with no sites */
    void *host;       /* anything */
    uint32_t size;    /* of the code, in bytes; not 0 */
    uint32_t blob_size;
    uint32_t method; /* names a frame in a trace where no site does */
    uint32_t flags;
} spk_code;

/* Any number of threads may use a map at once. Those that change it take turns by spinning, so if
 * many do, put a lock of your own around them. They never wait for a walk or a find. */
typedef struct spk_code_map spk_code_map;

/* Returns null when out of memory. The allocator's functions must return. */
SPK_API spk_code_map *spk_code_map_create(const spk_allocator *allocator);

/* Destroy its walkers first. It gives no unit back, so keep a list if you must free them. */
SPK_API void spk_code_map_destroy(spk_code_map *map);

/* Copies `*code`. It fails, and changes nothing, with SPK_ERROR_MISUSE if the code overlaps a unit
 * of the map, with what spk_open says of the blob, or with SPK_ERROR_MEMORY. */
SPK_API spk_status spk_code_map_add(spk_code_map *map, const spk_code *code, spk_error *error);

/* Removes the unit that starts at `start`, which must have no frame left on any stack. Its
 * addresses may be added again at once, but keep its blob until spk_code_map_reclaim gives it back.
 * It fails, and changes nothing, with SPK_ERROR_UNAVAILABLE or SPK_ERROR_MEMORY. */
SPK_API spk_status spk_code_map_remove(spk_code_map *map, uintptr_t start, spk_error *error);

/* Gives back, once, a removed unit that no walk can still see: its blob may now be freed. False if
 * there is none yet. While no walk is open, every removed unit comes back. `out` may be null. */
SPK_API bool spk_code_map_reclaim(spk_code_map *map, spk_code *out);

/* Finds the unit that holds `address`; for a return address, pass the one before it. It never
 * waits, and is safe in a signal handler. `out` may be null. */
SPK_API bool spk_code_map_find(spk_code_map *map, uintptr_t address, spk_code *out);

/* ---- Frames ---- */

/* Where a walk begins, or goes on: a frame that is stopped in a call. All zeros is an empty stack.
 * This struct never grows. */
typedef struct spk_stack_top {
    uintptr_t *return_slot; /* holds the address at which the frame goes on; null for no frame */
    uintptr_t sp;        /* the frame's stack pointer, as it will be when the call has returned */
    uintptr_t stack_end; /* of this stack, nothing outside [sp, stack_end) is read */

    /* Where its registers were saved, by their `data`. The table is copied, and the stack pointer
     * needs no entry. A register that a frame does not save is taken to be its caller's too. */
    const spk_register *registers;
    size_t register_count;
} spk_stack_top;

/* Owned by the walker, and valid until that moves on or begins another walk. To keep `machine`
 * longer, copy it, its registers, and the `sp` that one of them points at. Later releases may add
 * fields. */
typedef struct spk_walk_frame {
    const spk_code *code;   /* null for a frame of the host's: one that is not in the map */
    uintptr_t address;      /* at which the frame goes on, after `recover` */
    uintptr_t *return_slot; /* where that is kept, for lazy deoptimization to patch */
    uintptr_t sp;
    uintptr_t handler; /* the address of the site's handler, or 0 */
    uint32_t site;     /* at `address`, or SPK_NO_SITE */
    uint32_t reserved;
    const spk_machine *machine; /* for spk_deopt_run, spk_peek and spk_visit_roots */
} spk_walk_frame;

/* ---- The walker ---- */

/* How the host's frames are built. Offsets count from the caller's stack pointer, as
 * in spk_step. */
typedef struct spk_walker_options {
    size_t struct_size;
    size_t cache_size;          /* bytes, from one site up to 256 KiB; 0 for that */
    const spk_type_info *types; /* as in spk_machine; borrowed */

    uint16_t register_count;           /* the walk carries the registers below this number */
    uint16_t sp_register, fp_register; /* two different ones of those */
    bool steps_by_size; /* SPK_STEP_USUAL adds `frame_size` to sp; else it follows fp */
    bool base_is_sp;    /* SPK_STACK offsets count from sp; else from fp */

    /* Where a usual frame saves its caller's frame pointer: -16 on x86-64 and AArch64. The frame's
     * own frame pointer points there. With `steps_by_size` it may be 0, for frames that
     * have none. */
    int32_t saved_fp_offset;
    int32_t return_offset; /* of the return address; 0 for the word below the caller's sp */

    /* Added to a usual step's `frame_size`: 8 for LLVM on x86-64, which leaves out the return
     * address. A `frame_size` of 0 is an unknown step. */
    uint32_t frame_size_bias;
    uint32_t reserved;

    /* The hooks are optional. They must not use the walker that calls them. They may leave by
     * longjmp or an exception: the walk then stays open until the walker is ended or used again. */
    void *context;

    /* Steps over one or more frames of the host's: fills in `*caller`, which may be on another
     * stack, or leaves it all zeros at the stack's end. False, for an address that the host does
     * not know either, is SPK_ERROR_HOST. Without it only a return address of 0 ends a stack. */
    bool (*step_over)(void *context, const spk_walk_frame *frame, spk_stack_top *caller);

    /* Sees every return address, with the stack pointer of the frame that it leads to. Returns the
     * true one if it was patched or signed, and else `address`. */
    uintptr_t (*recover)(void *context, uintptr_t address, uintptr_t sp);

    /* For spk_walk_sample: whether the frame pointer is this frame's own before the instruction at
     * `pc`. It is not in a prologue or an epilogue. Without this hook it is never taken to be. */
    bool (*has_frame)(void *context, const spk_code *code, uint32_t pc);
} spk_walker_options;

/* For one thread at a time, and any stopped stack. A signal handler needs a walker of its own. */
typedef struct spk_walker spk_walker;

/* Returns null when out of memory. A fault in `options` is reported by each walk. */
SPK_API spk_walker *spk_walker_create(spk_code_map *map, const spk_walker_options *options,
                                      const spk_allocator *allocator);
SPK_API void spk_walker_destroy(spk_walker *walker);

/* A return address with no site takes its unit's step. But a unit that is SPK_DESCRIBES_ALL_CODE
 * and whose own step is SPK_STEP_UNKNOWN has ranges: each site's step holds for the code up to it.
 *
 * A walk sees the map as it was when the walk began. It fails, naming the frame, with:
 * - SPK_ERROR_BAD_INPUT for a damaged stack, whose next frame is not above the last or not within
 *   the stack;
 * - SPK_ERROR_UNAVAILABLE for a frame whose step is unknown or needs a register that was not saved,
 *   or that is not in the map when there is no `step_over`;
 * - SPK_ERROR_LIMIT for a saved register that is not below `register_count`;
 * - SPK_ERROR_HOST, SPK_ERROR_MISUSE, or SPK_ERROR_MEMORY for a null walker. */

/* ---- A whole stack in one call ---- */

/* Does what spk_visit_roots does for each compiled frame, innermost first, and fails as it does.
 * The frames before a failure have been visited. The visitor must return, and not use `walker`. */
SPK_API spk_status spk_walk_roots(spk_walker *walker, const spk_stack_top *top,
                                  const spk_root_visitor *visitor, spk_error *error);

#define SPK_TRACE_INLINED 1U     /* it was inlined in the next entry */
#define SPK_TRACE_NO_POSITION 2U /* only the unit's `method` is known, and no inlined callee */
#define SPK_TRACE_HOST 4U        /* frames that `step_over` stepped over; only `address` is known */
#define SPK_TRACE_UNKNOWN 8U     /* no frame, and always the last entry: the rest is not known */

/* This struct never grows. It points to nothing, so it may outlive the code. */
typedef struct spk_trace_entry {
    uint64_t address; /* in the code of the machine frame */
    uint32_t method;
    int32_t position;
    uint32_t flags;
    uint32_t reserved;
} spk_trace_entry;

/* Lists the calls, innermost first, and sets `*count` (which may be null) to how many entries it
 * wrote. If the walk fails, or `out` is too small (which is no failure), the last of them is
 * SPK_TRACE_UNKNOWN. */
SPK_API spk_status spk_walk_trace(spk_walker *walker, const spk_stack_top *top,
                                  spk_trace_entry *out, size_t capacity, size_t *count,
                                  spk_error *error);

/* The same from the registers of a thread that was interrupted anywhere. Returns the count. It is
 * safe in a signal handler if the hooks are; there `step_over` may see a null `return_slot`.
 *
 * The innermost frame has a position only if its unit is SPK_DESCRIBES_ALL_CODE: that of the first
 * site after `pc`. It is stepped by `fp` and `saved_fp_offset` if `has_frame` allows, or by that
 * site's step if its unit has ranges of steps. */
SPK_API size_t spk_walk_sample(spk_walker *walker, uintptr_t pc, uintptr_t sp, uintptr_t fp,
                               uintptr_t stack_end, spk_trace_entry *out, size_t capacity);

/* ---- Frame by frame ---- */

/* Opens a walk, and ends any that was open. The first error latches. An open walk keeps removed
 * units from being reclaimed, so end it soon. */
SPK_API void spk_walk_begin(spk_walker *walker, const spk_stack_top *top);

/* The innermost frame, and then each caller, the host's frames too. Null at the stack's end and
 * after an error. A frame is stepped only when the one after it is asked for. */
SPK_API const spk_walk_frame *spk_walk_next(spk_walker *walker);

/* The same, but passes the compiled frames whose site has no handler. */
SPK_API const spk_walk_frame *spk_walk_to_handler(spk_walker *walker);

/* Ends the walk, wherever it stands, and reports its error. With no walk open it does nothing. The
 * last frame stays valid, and so does its blob while the host keeps the code in the map. */
SPK_API spk_status spk_walk_end(spk_walker *walker, spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
