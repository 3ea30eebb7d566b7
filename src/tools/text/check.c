/* The faults in a site's nodes that spk_verify leaves. */
#include "base/error.h"
#include "units/decoder.h"

static void check_value(spki_decoder *decoder, uint32_t site, spk_value value) {
    if (value.kind == SPK_NODE && value.index >= spk_node_count(decoder->unit, site)) {
        spki_fail_no_node(value.index, &decoder->error);
    }
}

/* Returns the count of live values, which it leaves in `live`. */
static size_t check_list(spki_decoder *decoder, uint32_t site, const spk_list *list) {
    size_t count = spki_decode_live(decoder, list);
    for (size_t i = 0; i < count; i++) {
        check_value(decoder, site, decoder->live.items[i].value);
    }
    return count;
}

static void check_frames(spki_decoder *decoder, uint32_t site) {
    for (size_t i = 0, count = spki_decode_frames(decoder, site); i < count; i++) {
        const spk_frame *frame = &decoder->frames.items[i];
        check_list(decoder, site, &frame->values);
        for (size_t j = 0, monitors = spki_decode_monitors(decoder, frame); j < monitors; j++) {
            check_value(decoder, site, decoder->monitors.items[j].owner);
            check_value(decoder, site, decoder->monitors.items[j].lock);
        }
    }
}

static void check_graph(spki_decoder *decoder, uint32_t site) {
    spki_graph *graph = &decoder->graph;
    spki_graph_clear(graph);
    bool has_room = true;
    spk_node node;
    for (uint32_t i = 0; has_room && spk_read_node(decoder->unit, site, i, &node); i++) {
        has_room = spki_graph_add_node(graph, &decoder->allocator, (uint8_t)node.op);
        size_t count = check_list(decoder, site, &node.args);
        for (size_t j = 0; has_room && j < count; j++) {
            const spk_live_value *arg = &decoder->live.items[j];
            has_room = spki_graph_add_arg(graph, &decoder->allocator, arg->index, arg->value);
        }
    }
    if (!has_room) {
        spki_fail_memory(&decoder->error);
    } else if (decoder->error.status == SPK_OK) {
        spki_graph_check(graph, &decoder->error);
    }
}

bool spki_check_nodes(spki_decoder *decoder, uint32_t site) {
    if (decoder->error.status != SPK_OK) {
        return false;
    }
    spk_list extra = spk_site_extra(decoder->unit, site);
    check_frames(decoder, site);
    check_list(decoder, site, &extra);
    check_graph(decoder, site);
    if (decoder->error.status == SPK_ERROR_BAD_INPUT) {
        spki_place_error(&decoder->error, "site", site);
    }
    return decoder->error.status == SPK_OK;
}
