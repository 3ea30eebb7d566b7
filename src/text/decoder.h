/* Decodes the parts of a unit's sites into arrays that grow as needed, for code that prints them.
 *
 * Each spk_decode_ function fills its array and returns the count. The first failure latches in
 * `error`, and every count is 0 from then on. */
#ifndef SPK_TEXT_DECODER_H
#define SPK_TEXT_DECODER_H

#include "base/memory.h"

#include <scopepack/reader.h>

typedef struct spk_decoder {
    spk_allocator allocator;
    const spk_unit *unit;
    spk_error error;
    uint64_t steps_left; /* about one for each entry decoded; without limit at the start */
    SPK_ARRAY(spk_frame) frames;
    SPK_ARRAY(spk_live_value) live;
    SPK_ARRAY(spk_monitor) monitors;
    SPK_ARRAY(spk_root) roots;
    /* For spk_check_nodes. */
    SPK_ARRAY(uint64_t) waiting;
    SPK_ARRAY(uint32_t) ready;
} spk_decoder;

void spk_decoder_start(spk_decoder *decoder, const spk_unit *unit, const spk_allocator *allocator);

/* Releases the arrays, and returns the latched failure. */
spk_status spk_decoder_end(spk_decoder *decoder, spk_error *error);

size_t spk_decode_frames(spk_decoder *decoder, uint32_t site); /* innermost first */
size_t spk_decode_live(spk_decoder *decoder, const spk_list *list);
size_t spk_decode_monitors(spk_decoder *decoder, const spk_frame *frame);

/* Sorted, so that the text does not depend on the order in which a blob keeps them. */
size_t spk_decode_roots(spk_decoder *decoder, uint32_t site);

/* Finds what spk_verify leaves: a node index past the site's nodes, and a cycle through no object's
 * field. False on any failure. It overwrites the arrays. */
bool spk_check_nodes(spk_decoder *decoder, uint32_t site);

/* Whether nothing has failed, and there is room for `count` items in one of the arrays. */
#define SPK_DECODER_RESERVE(decoder, array, count)                                                 \
    ((decoder)->error.status == SPK_OK &&                                                          \
     (SPK_RESERVE(&(decoder)->allocator, (decoder)->array, count) ||                               \
      (spk_fail_memory(&(decoder)->error), false)))

#endif
