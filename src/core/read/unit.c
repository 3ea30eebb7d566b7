/* What is known of a unit as a whole, and its verification. spk_open is in format/header.c. */
#include "base/error.h"
#include "format/check_groups.h"
#include "format/dictionary.h"
#include "format/maps.h"
#include "format/pcs.h"
#include "format/rows.h"
#include "format/slot_maps.h"
#include "format/sparse_column.h"

uint32_t spk_site_count(const spk_unit *unit) {
    return spki_layout_of(unit)->site_count;
}

uint32_t spk_code_size(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    uint64_t at = layout->buckets_at - layout->frame_size_width - layout->code_size_width;
    return spki_field(&layout->span, at, layout->code_size_width);
}

uint32_t spk_frame_size(const spk_unit *unit) {
    const spki_layout *layout = spki_layout_of(unit);
    return spki_field(&layout->span, layout->buckets_at - layout->frame_size_width,
                      layout->frame_size_width);
}

static uint64_t end_of_maps(const spki_layout *layout) {
    return layout->map_mode == SPKI_MAPS_SLOTS ? spki_slot_maps_end(layout) : spki_maps_end(layout);
}

static uint64_t wide_entries_at(const spki_layout *layout) {
    return spki_align_to_pcs(layout, end_of_maps(layout));
}

size_t spk_read_sections(const spk_unit *unit, spk_section *out, size_t capacity) {
    const spki_layout *layout = spki_layout_of(unit);
    uint64_t wide_bits = layout->pcs_at - wide_entries_at(layout);
    const spk_section sections[] = {
        {"header", layout->buckets_at},
        {"pcs", layout->site_rows_at - layout->buckets_at + spki_pc_bits(layout)},
        {"sites", (uint64_t)layout->calls_at - layout->site_rows_at +
                      (layout->frame_groups.ranks_at - layout->flags_at)},
        {"calls", layout->flags_at - layout->calls_at},
        {"group offsets", layout->stream_at - layout->frame_groups.ranks_at},
        {"groups", layout->dictionary_at - layout->stream_at},
        {"dictionary", layout->map_directory_at - layout->dictionary_at + wide_bits},
        {"GC maps", end_of_maps(layout) - layout->map_directory_at},
        {"padding", wide_entries_at(layout) - end_of_maps(layout)},
    };
    for (size_t i = 0; i < SPKI_MIN(capacity, SPKI_COUNT_OF(sections)); i++) {
        out[i] = sections[i];
    }
    return SPKI_COUNT_OF(sections);
}

/* Each check relies on those before it. `scratch` is zeroed. */
static const char *find_fault(const spki_layout *layout, uint32_t *scratch) {
    uint32_t *shapes = scratch;
    uint16_t *depths = (uint16_t *)(shapes + layout->stream_size);
    uint8_t *uses = (uint8_t *)(depths + layout->call_count);
    const char *fault = spki_check_pcs(layout);
    fault = fault ? fault : spki_check_rows(layout, depths);
    fault = fault ? fault : spki_check_sparse_column(layout, &layout->frame_groups);
    fault = fault ? fault : spki_check_sparse_column(layout, &layout->annexes);
    fault = fault ? fault : spki_check_dictionary(layout, wide_entries_at(layout), uses);
    fault = fault ? fault : spki_check_groups(layout, uses, shapes);
    if (fault) {
        return fault;
    }
    return layout->map_mode == SPKI_MAPS_SLOTS ? spki_check_slot_maps(layout)
                                               : spki_check_maps(layout, uses);
}

spk_status spk_verify(const void *blob, size_t size, const spk_allocator *allocator,
                      spk_error *error) {
    spk_unit unit;
    spk_status status = spk_open(&unit, blob, size);
    if (status == SPK_ERROR_UNSUPPORTED) {
        return spki_fail(error, status, "the blob is of a later format version than %d",
                         SPKI_FORMAT_VERSION);
    }
    if (status != SPK_OK) {
        return spki_fail(error, status, "the blob is cut short, or its header is damaged");
    }
    /* spk_open saw that each thing counted here takes bits of the blob. */
    const spki_layout *layout = spki_layout_of(&unit);
    size_t words =
        (size_t)layout->stream_size + layout->call_count / 2 + layout->dictionary_count / 4 + 2;
    spk_allocator chosen = spki_allocator_or_libc(allocator);
    uint32_t *scratch = spki_allocate_zeroed(&chosen, words, sizeof *scratch);
    if (!scratch) {
        return spki_fail_memory(error);
    }
    const char *fault = find_fault(layout, scratch);
    spki_release(&chosen, scratch, words, sizeof *scratch);
    return fault ? spki_fail(error, SPK_ERROR_BAD_INPUT, "%s", fault) : SPK_OK;
}
