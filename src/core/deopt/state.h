/* The inside of an spk_deopt. A run has three steps:
 *
 *   fetch.c  reads every reachable place into a slot, and hands each reference to the host at once;
 *   build.c  fills the slots that need the host, which may collect now that no raw pointer is left;
 *   deopt.c  retakes the locks and lays out the result.
 *
 * A callback may never return, so all that a run owns is in the object whenever one is called.
 * Only the values of frames are fetched by code that is compiled for speed. */
#ifndef SPKI_DEOPT_STATE_H
#define SPKI_DEOPT_STATE_H

#include "base/memory.h"
#include "deopt/machine.h"

/* Forms of a slot that is fetched but not built. Its `bits` are the value's index. */
enum { SPKI_SLOT_LITERAL = SPK_LITERAL, SPKI_SLOT_NODE = SPK_NODE, SPKI_SLOT_MARKER = SPK_MARKER };

typedef enum spki_node_stage {
    SPKI_STAGE_UNREACHED = 0,
    SPKI_STAGE_REACHED, /* its args are fetched, or queued for that */
    SPKI_STAGE_STARTED, /* on the build stack, or waiting for another node */
    SPKI_STAGE_MADE     /* it has its value, though an object may still lack fields */
} spki_node_stage;

typedef struct spki_node_work {
    spk_datum value;
    size_t first_slot;
    uint32_t slot_count; /* 1 for typed pieces, and for a select: its selector, later its arm */
    uint32_t slots_done;
    uint32_t tag;
    uint32_t next;         /* in the one list that it is on: to fetch, to build, or waiting */
    uint32_t first_waiter; /* of the nodes that wait for this one's value */
    uint8_t op;
    uint8_t stage; /* an spki_node_stage */
    bool arm_chosen;
} spki_node_work;

/* Wide values lie in chunks that never move, since data point to them. */
typedef struct spki_wide_chunk {
    struct spki_wide_chunk *next;
    uint8_t bytes[8 * SPK_MAX_WIDTH];
} spki_wide_chunk;

typedef enum spki_deopt_phase {
    SPKI_DEOPT_IDLE = 0,
    SPKI_DEOPT_BUSY,     /* a callback is running, or has left and nobody has said so */
    SPKI_DEOPT_REFUSED,  /* the same, and a run was refused: a clear after that means nothing */
    SPKI_DEOPT_ABANDONED /* it was cleared while busy, perhaps by a callback */
} spki_deopt_phase;

/* A site's lists, as the reader gives them. */
typedef struct spki_site_outline {
    const spk_unit *unit;
    const spk_frame *frames; /* innermost first */
    uint32_t frame_count, number;
    spk_list extra;
} spki_site_outline;

/* What is used most comes first, where it takes the shortest code to reach. */
struct spk_deopt {
    /* Of the run in progress. */
    spk_error *error;
    uint32_t current_node;
    uint32_t first_to_fetch;
    spki_site_outline site;

    SPKI_ARRAY(spk_datum) slots; /* the site's, then the args of nodes */
    SPKI_ARRAY(spk_handle) handles;
    SPKI_ARRAY(spki_node_work) nodes;
    SPKI_ARRAY(spk_deopt_monitor) monitors;
    SPKI_ARRAY(spk_deopt_frame) frames; /* an exit keeps its own kind of frames here */
    SPKI_ARRAY(spk_frame) recorded_frames;
    SPKI_ARRAY(spk_monitor) recorded_monitors;
    SPKI_ARRAY(spk_live_value) recorded_values;

    spk_machine machine;
    size_t values_left;     /* under the host's cap */
    size_t site_slot_count; /* monitors' owners, then each frame's values, then the extra list */
    size_t monitor_count;

    /* The site's slots that are not built are linked in order. A link, in a slot's `reserved`, is
     * one more than the next one's index, or 0. */
    uint32_t first_unbuilt;
    uint32_t *last_link;

    spk_allocator allocator;
    spk_host host;
    spk_deopt_result result;

    spki_deopt_phase phase;
    uintptr_t stack_mark; /* while busy, every callback runs below this address */

    /* An exit's. Literals past its constant pool go to the host. */
    bool (*box)(void *context, const spk_datum *value, spk_datum *out);
    const uint64_t *literals;
    size_t literal_count;

    spki_wide_chunk *first_chunk;
    spki_wide_chunk *chunk; /* the one being filled; null before the first wide value */
    size_t chunk_used;

    spk_error host_fault; /* why `host` was refused, if it was */
};

/* ---- deopt.c ---- */

/* Releases the handles and empties the result, in any phase. */
void spki_deopt_end(spk_deopt *deopt);

/* Gives back the memory of an object that has ended, but for the object itself. */
void spki_deopt_release_arrays(spk_deopt *deopt);

spk_status spki_deopt_retake_locks(spk_deopt *deopt);

/* As SPKI_RESERVE, but it reports a failure. A build for size leaves the test to the call. */
#define SPKI_DEOPT_RESERVE(deopt, array, needed)                                                   \
    ((SPKI_FOR_SPEED && SPKI_LIKELY((needed) <= (deopt)->array.capacity)) ||                       \
     spki_deopt_reserve(deopt, &(deopt)->array, needed, sizeof *(deopt)->array.items))

bool spki_deopt_reserve(spk_deopt *deopt, void *array, size_t needed, size_t item_size) SPKI_COLD;

/* ---- fetch.c ---- */

/* Begins a run: reads the frames, and makes room for all that they list. It calls no callback. */
spk_status spki_deopt_begin(spk_deopt *deopt, const spk_unit *unit, uint32_t site,
                            const spk_machine *machine, spk_error *error);

spk_status spki_deopt_fetch_site(spk_deopt *deopt);

/* For a select whose selector had to be built: fetches its arm, and all that the arm reaches. */
spk_status spki_deopt_fetch_late_arm(spk_deopt *deopt, uint32_t select);

/* ---- build.c ---- */

/* Fetches the site, and then builds it. */
spk_status spki_deopt_make_values(spk_deopt *deopt);

/* ---- host.c: the host's callbacks, and the keeping of what they return ---- */

/* The callbacks of an exit, which no spk_deopt_result names. */
enum { SPKI_CALLBACK_BOX = SPK_CALLBACK_SET_KEYED + 1, SPKI_CALLBACK_SLOT_OF };

/* Stores a datum. Its bytes, if it is wide, are copied to where they stay until the run ends. */
spk_status spki_deopt_keep(spk_deopt *deopt, const spk_datum *datum, spk_datum *out);

spk_status spki_host_failed(spk_deopt *deopt, unsigned callback, bool exists, size_t index);

/* Calls a callback that returns a datum. `value` is the one to hold, decode or box, an unbuilt
 * slot, or the first arg of the current node. `out` may be `value`, and changes only on success, so
 * that a failed run shows the host nothing half made. */
spk_status spki_host_ask(spk_deopt *deopt, unsigned callback, const spk_datum *value,
                         spk_datum *out);

/* Takes what such a callback returned. Room for a handle was made before it ran. */
SPKI_INLINE spk_status spki_host_accept(spk_deopt *deopt, const spk_datum *answer, spk_datum *out) {
    if (answer->form == SPK_DATUM_HANDLE) {
        deopt->handles.items[deopt->handles.count++] = answer->handle;
    } else if (SPKI_UNLIKELY(answer->form > SPK_DATUM_BITS)) {
        return spki_deopt_keep(deopt, answer, out);
    }
    /* Field by field: one wide load would have to wait for the callback's narrow stores. */
    *out = (spk_datum){answer->form, answer->type, answer->width, 0, {answer->bits}};
    return SPK_OK;
}

spk_status spki_host_set_field(spk_deopt *deopt, const spki_node_work *node, uint32_t slot);

#endif
