/* The recorder's state, which its files share.
 *
 * All that a site adds goes at the end of some array, and no width is chosen before spk_finish. So
 * abandoning sites is cutting the arrays back to an spk_extent. */
#ifndef SPK_RECORD_STATE_H
#define SPK_RECORD_STATE_H

#include "format/annex.h"
#include "format/pack.h"
#include "record/groups.h"

#include <scopepack/recorder.h>

typedef enum spk_phase { SPK_BETWEEN_SITES, SPK_IN_SITE, SPK_FINISHED, SPK_FAILED } spk_phase;

typedef enum spk_open_list_kind {
    SPK_NO_LIST,
    SPK_IN_LOCALS,
    SPK_IN_STACK,
    SPK_IN_ARGS,
    SPK_IN_EXTRA
} spk_open_list_kind;

typedef struct spk_extent {
    uint32_t sites, calls, dictionary, roots, groups;
} spk_extent;

typedef struct spk_saved_mark {
    spk_extent extent;
    uint32_t serial;
} spk_saved_mark;

/* For the search for cycles among a site's nodes. */
typedef struct spk_node_needs {
    uint32_t next, end; /* in `needed`: the nodes that must be built before this one */
    uint32_t parent;
    uint32_t state;
} spk_node_needs;

enum { SPK_RECENT_BITS = 9 };

/* A direct-mapped cache in front of the dictionary's index. It holds checked values only, and no
 * nodes, pairs, or constants other than 0. Slot 0 is kept for the dead value, which is all zeros.
 */
typedef struct spk_recent_value {
    uint64_t head;
    uint32_t index;
    bool is_live, is_place;
} spk_recent_value;

struct spk_recorder {
    spk_phase phase;
    uint64_t seed;

    /* The open list. */
    spk_open_list_kind list_kind;
    uint32_t list_count;
    uint32_t list_room; /* what it can hold with no further check; 0 when no list is open */
    uint32_t list_index_bits;
    SPK_ARRAY(spk_list_entry) list_entries;

    /* The open frame. */
    uint32_t method, position, frame_flags;
    uint32_t local_count; /* UINT32_MAX until the stack begins */
    SPK_ARRAY(spk_draft_monitor) monitors;

    /* The open site, which is the last of the draft's. */
    spk_draft_site *site;
    spk_extent before_site;
    uint32_t frame_count;
    uint64_t nodes_named; /* one more than the highest SPK_NODE value */
    uint32_t extra;
    bool has_extra;
    SPK_ARRAY(spk_draft_node) nodes;
    SPK_ARRAY(spk_node_needs) node_needs;
    SPK_ARRAY(uint32_t) needed;

    /* The unit. */
    spk_draft draft;
    spk_groups groups;
    spk_index dictionary_index, call_index, flags_index;
    SPK_ARRAY(spk_saved_mark) marks;
    uint32_t serial; /* of the last mark or site, in any unit */

    /* Finishing. `numbers` is empty if the sites were recorded in order. */
    SPK_ARRAY(uint64_t) sort_keys;
    SPK_ARRAY(uint32_t) numbers;
    spk_packer packer;

    spk_allocator allocator;
    spk_error error;
    spk_recent_value recent[1 << SPK_RECENT_BITS];
};

/* Latch an error, unless one is latched already. `recorder` may be null. */
void spk_latch(spk_recorder *recorder, spk_status status, const char *format, ...) SPK_PRINTF(3, 4);
void spk_latch_memory(spk_recorder *recorder);
void spk_latch_stream_error(spk_recorder *recorder); /* if the groups' stream has one */
void spk_latch_out_of_order(spk_recorder *recorder, const char *function);

/* True if `function`, which needs the recorder in `phase`, may go on. */
SPK_INLINE bool spk_expect(spk_recorder *recorder, spk_phase phase, const char *function) {
    if (SPK_LIKELY(recorder && recorder->phase == phase)) {
        return true;
    }
    spk_latch_out_of_order(recorder, function);
    return false;
}

/* Between sites or inside one. */
static inline bool spk_expect_unfinished(spk_recorder *recorder, const char *function) {
    return (recorder && recorder->phase == SPK_IN_SITE) ||
           spk_expect(recorder, SPK_BETWEEN_SITES, function);
}

/* Site handles and marks are tickets: a place in an array, and the serial number of what was put
 * there. No ticket is 0. */
SPK_INLINE uint64_t spk_ticket(size_t place, uint32_t serial) {
    return (uint64_t)serial << 32 | (place + 1);
}

SPK_INLINE uint32_t spk_ticket_place(uint64_t ticket) {
    return (uint32_t)ticket - 1;
}

SPK_INLINE uint32_t spk_ticket_serial(uint64_t ticket) {
    return (uint32_t)(ticket >> 32);
}

SPK_INLINE void spk_forget_list(spk_recorder *recorder) {
    recorder->list_kind = SPK_NO_LIST;
    recorder->list_room = 0;
}

/* Ends the open list, if there is one. False if the recorder has failed. */
bool spk_close_open_list(spk_recorder *recorder);

SPK_INLINE bool spk_close_list(spk_recorder *recorder) {
    return recorder->list_kind == SPK_NO_LIST || spk_close_open_list(recorder);
}

/* Notes which nodes the last node needs, from the open list. */
void spk_note_needs(spk_recorder *recorder);

/* Checks the site's nodes, and returns the offset of its annex, or 0. */
uint32_t spk_close_annex(spk_recorder *recorder);

/* ---- The dictionary ---- */

/* The index of a live value, or of a pair that has been checked. The result is an index only if the
 * recorder has not failed. */
uint32_t spk_index_of(spk_recorder *recorder, spk_value entry);

/* Keeps the first `count` entries. */
void spk_cut_dictionary(spk_recorder *recorder, size_t count);

SPK_INLINE spk_recent_value *spk_recent_slot(spk_recorder *recorder, spk_value value) {
    return &recorder->recent[spk_head_of(value) * 0x9e3779b97f4a7c15U >> (64 - SPK_RECENT_BITS)];
}

/* A unit uses the same few values again and again, so this is nearly always true, and spk_index_of
 * is not needed. It is true of a dead value too, which lets callers treat all values alike. */
SPK_INLINE bool spk_is_recent(const spk_recent_value *slot, spk_value value) {
    return SPK_LIKELY(slot->head == spk_head_of(value)) && SPK_LIKELY(value.bits == 0);
}

#endif
