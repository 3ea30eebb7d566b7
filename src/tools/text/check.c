#include "base/error.h"
#include "units/decoder.h"

#include <inttypes.h>
#include <string.h>

static void check_value(spki_decoder *decoder, uint32_t site, spk_value value) {
    if (value.kind == SPK_NODE && value.index >= spk_node_count(decoder->unit, site)) {
        spki_fail(&decoder->error, SPK_ERROR_BAD_INPUT,
                  "site %" PRIu32 " names node %" PRIu32 ", which it does not have", site,
                  value.index);
    }
}

static void check_list(spki_decoder *decoder, uint32_t site, const spk_list *list) {
    for (size_t i = 0, count = spki_decode_live(decoder, list); i < count; i++) {
        check_value(decoder, site, decoder->live.items[i].value);
    }
}

static void check_indexes(spki_decoder *decoder, uint32_t site) {
    for (size_t i = 0, count = spki_decode_frames(decoder, site); i < count; i++) {
        const spk_frame *frame = &decoder->frames.items[i];
        check_list(decoder, site, &frame->values);
        for (size_t j = 0, monitors = spki_decode_monitors(decoder, frame); j < monitors; j++) {
            check_value(decoder, site, decoder->monitors.items[j].owner);
            check_value(decoder, site, decoder->monitors.items[j].lock);
        }
    }
    spk_node node;
    for (uint32_t i = 0; spk_read_node(decoder->unit, site, i, &node); i++) {
        check_list(decoder, site, &node.args);
    }
    spk_list extra = spk_site_extra(decoder->unit, site);
    check_list(decoder, site, &extra);
}

/* Leaves in `live` the nodes that must exist before this one: an object's class, or any arg. */
static size_t decode_needs(spki_decoder *decoder, uint32_t site, uint32_t index) {
    spk_node node;
    spk_read_node(decoder->unit, site, index, &node);
    size_t kept = 0;
    for (size_t i = 0, count = spki_decode_live(decoder, &node.args); i < count; i++) {
        spk_live_value arg = decoder->live.items[i];
        if (arg.value.kind == SPK_NODE && (node.op != SPK_OP_OBJECT || arg.index == 0)) {
            decoder->live.items[kept++] = arg;
        }
    }
    return kept;
}

/* Takes away, one by one, the nodes that no other node is waiting for. A cycle is what remains. */
static void check_cycles(spki_decoder *decoder, uint32_t site) {
    uint32_t count = spk_node_count(decoder->unit, site);
    if (count == 0 || !SPKI_DECODER_RESERVE(decoder, waiting, count) ||
        !SPKI_DECODER_RESERVE(decoder, ready, count)) {
        return;
    }
    uint64_t *waiting = memset(decoder->waiting.items, 0, count * sizeof *waiting);
    uint32_t *ready = decoder->ready.items, ready_count = 0;
    for (uint32_t node = 0; node < count; node++) {
        for (size_t i = decode_needs(decoder, site, node); i-- > 0;) {
            waiting[decoder->live.items[i].value.index]++;
        }
    }
    for (uint32_t node = 0; node < count; node++) {
        if (waiting[node] == 0) {
            ready[ready_count++] = node;
        }
    }
    for (uint32_t taken = 0; taken < ready_count; taken++) {
        for (size_t i = decode_needs(decoder, site, ready[taken]); i-- > 0;) {
            uint32_t needed = decoder->live.items[i].value.index;
            if (--waiting[needed] == 0) {
                ready[ready_count++] = needed;
            }
        }
    }
    if (ready_count < count && decoder->error.status == SPK_OK) {
        spki_fail(&decoder->error, SPK_ERROR_BAD_INPUT,
                  "site %" PRIu32 " has a cycle of nodes that passes through no object's field",
                  site);
    }
}

bool spki_check_nodes(spki_decoder *decoder, uint32_t site) {
    check_indexes(decoder, site);
    check_cycles(decoder, site);
    return decoder->error.status == SPK_OK;
}
