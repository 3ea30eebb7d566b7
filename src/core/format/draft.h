/* A unit as the recorder holds it, before any width is known: what the packers take. */
#ifndef SPKI_FORMAT_DRAFT_H
#define SPKI_FORMAT_DRAFT_H

#include "base/memory.h"
#include "format/layout.h"

#define SPKI_NO_CALL UINT32_MAX

/* A frame, less the two things that change from site to site: its position and its values. Those
 * are in the row of its callee or, for the innermost frame, of the site. */
typedef struct spki_draft_call {
    uint32_t caller; /* an earlier call, or SPKI_NO_CALL */
    uint32_t caller_position;
    uint32_t caller_group;
    uint32_t method;
    uint32_t local_count;
    uint32_t flags;
} spki_draft_call;

typedef struct spki_draft_site {
    uint32_t pc;
    uint32_t flags;       /* the host's while recording; from spk_finish on, their index */
    uint32_t call;        /* of the innermost frame, or SPKI_NO_CALL */
    uint32_t position;    /* see spki_stored_position */
    uint32_t frame_group; /* offsets, or 0 */
    uint32_t annex;
    uint32_t first_root, root_count;
    uint32_t serial; /* the recorder's, to tell its handle from a stale one */
    bool has_pc, has_map;
} spki_draft_site;

typedef struct spki_draft {
    SPKI_ARRAY(spki_draft_site) sites;
    SPKI_ARRAY(spki_draft_call) calls;
    SPKI_ARRAY(spk_value) dictionary; /* values and roots, in order of first use */
    SPKI_ARRAY(uint32_t) roots;       /* dictionary indexes, site after site, repeats allowed */
    SPKI_ARRAY(uint32_t) flags;       /* the distinct site flags other than 0 */
    spk_stream groups;
    uint32_t code_size, frame_size;
} spki_draft;

/* One more than the host's, since -1 is common and no other negative is. */
SPKI_INLINE uint32_t spki_stored_position(int32_t position) {
    return (uint32_t)position + 1;
}

SPKI_INLINE int32_t spki_host_position(uint32_t stored) {
    return (int32_t)(stored - 1);
}

#endif
