/* A blob as a whole: packing, measuring and verifying each of its sections in turn. */
#include "base/error.h"
#include "format/sections.h"

enum { TABLES_HEADER_BITS = 19 }; /* about this much of a header is left out with slot maps */

/* ---- Packing ---- */

struct spki_packer {
    spk_allocator allocator;
    spki_dictionary_plan dictionary;
    spki_maps_plan maps;
    spk_stream blob;
};

SPKI_COLD spki_packer *spki_packer_create(const spk_allocator *allocator) {
    spki_packer *packer = spki_allocate_zeroed(allocator, 1, sizeof *packer);
    if (packer) {
        packer->allocator = *allocator;
        spki_stream_init(&packer->dictionary.wide, allocator);
        spki_stream_init(&packer->maps.bits, allocator);
        spki_stream_init(&packer->blob, allocator);
    }
    return packer;
}

SPKI_COLD void spki_packer_destroy(spki_packer *packer) {
    if (!packer) {
        return;
    }
    spk_allocator allocator = packer->allocator;
    SPKI_RELEASE_ARRAY(&allocator, packer->dictionary.codes);
    SPKI_RELEASE_ARRAY(&allocator, packer->maps.blocks);
    SPKI_RELEASE_ARRAY(&allocator, packer->maps.columns);
    SPKI_RELEASE_ARRAY(&allocator, packer->maps.list);
    SPKI_RELEASE_ARRAY(&allocator, packer->maps.bitmaps);
    spki_stream_release(&packer->dictionary.wide);
    spki_stream_release(&packer->maps.bits);
    spki_stream_release(&packer->blob);
    spki_release(&allocator, packer, 1, sizeof *packer);
}

/* What the dictionary and the blocks of maps would take, to weigh slot maps against. */
static uint64_t table_bits(const spki_packer *packer, const spki_layout *layout) {
    uint64_t entry_bits = (uint64_t)layout->tag_width + layout->payload_width;
    uint64_t block_bits =
        (uint64_t)layout->map_offset_width + SPKI_MAP_FORM_BITS + spki_root_count_width(layout);
    return TABLES_HEADER_BITS + layout->dictionary_count * entry_bits +
           packer->dictionary.wide.bit_count + packer->maps.blocks.count * block_bits +
           layout->site_count + packer->maps.bits.bit_count;
}

/* Writes all that follows the header, into room that has been made. */
static void put_sections(spki_bit_writer *writer, const spki_packer *packer,
                         const spki_draft *draft, const spki_layout *layout,
                         const spki_slots *slots) {
    spki_put_buckets(writer, draft, layout);
    if (layout->map_mode == SPKI_MAPS_SLOTS) {
        spki_put_slot_maps(writer, draft, slots);
    } else {
        spki_put_rows(writer, draft, layout);
        spki_put_columns(writer, draft, layout);
        spki_put_stream(writer, &draft->groups);
        spki_put_dictionary(writer, &packer->dictionary, layout);
        spki_put_maps(writer, &packer->maps, layout);
    }
    spki_put_wide(writer, 0, (unsigned)(0 - (writer->fill + spki_pc_bits(layout))) % 8);
    spki_put_stream(writer, &packer->dictionary.wide);
    spki_put_pcs(writer, draft, layout);
}

spk_status spki_pack(spki_packer *packer, const spki_draft *draft, spk_bytes *blob,
                     spk_error *error) {
    const spk_allocator *allocator = &packer->allocator;
    spki_layout layout = {.site_count = (uint32_t)draft->sites.count,
                          .stream_size = (uint32_t)spk_stream_data_size(&draft->groups)};
    spki_plan_pcs(draft, &layout);
    spki_plan_rows(draft, &layout);
    spk_status status = spki_plan_dictionary(allocator, draft, &layout, &packer->dictionary)
                            ? spki_plan_maps(allocator, draft, &layout, &packer->maps)
                            : SPK_ERROR_MEMORY;
    if (status == SPK_ERROR_LIMIT) {
        return spki_fail(error, status, "a site passes the limit of %u roots", SPK_MAX_ROOTS);
    }
    if (status != SPK_OK) {
        return spki_fail_memory(error);
    }

    spki_slots slots;
    uint64_t rest_bits = spki_plan_slot_maps(draft, &layout, &slots);
    if (rest_bits != UINT64_MAX && rest_bits <= table_bits(packer, &layout)) {
        layout.map_mode = SPKI_MAPS_SLOTS;
        layout.dictionary_count = 0;
        spk_stream_reset(&packer->dictionary.wide);
    } else {
        rest_bits = packer->maps.bits.bit_count + packer->dictionary.wide.bit_count;
    }

    spk_stream_reset(&packer->blob);
    spki_write_header(&packer->blob, draft, &layout);
    uint64_t size = (layout.maps_at + rest_bits + spki_pc_bits(&layout) + 7) / 8;
    if (size > SPK_MAX_BLOB_SIZE || packer->blob.status == SPK_ERROR_LIMIT) {
        return spki_fail(error, SPK_ERROR_LIMIT, "the blob would pass the limit of %u bytes",
                         SPK_MAX_BLOB_SIZE);
    }
    spki_bit_writer writer;
    if (!spki_stream_begin(&packer->blob, size * 8, &writer)) {
        return spki_fail_memory(error);
    }
    put_sections(&writer, packer, draft, &layout, &slots);
    spki_stream_end(&packer->blob, &writer);
    *blob = (spk_bytes){packer->blob.bytes, (size_t)size};
    SPKI_ASSERT(packer->blob.bit_count == size * 8);
    /* With libc's allocator, so that the host's sees the same calls in every build. */
    SPKI_ASSERT(spk_verify(blob->data, blob->size, NULL, NULL) <= SPK_ERROR_MEMORY);
    return SPK_OK;
}

/* ---- Measuring ---- */

static uint64_t end_of_maps(const spki_layout *layout) {
    return layout->map_mode == SPKI_MAPS_SLOTS ? spki_slot_maps_end(layout) : spki_maps_end(layout);
}

static uint64_t wide_entries_at(const spki_layout *layout) {
    return spki_align_to_pcs(layout, end_of_maps(layout));
}

SPKI_COLD size_t spk_read_sections(const spk_unit *unit, spk_section *out, size_t capacity) {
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

/* ---- Verifying ---- */

/* Each check relies on those before it. `scratch` is zeroed. */
static const char *find_fault(const spki_layout *layout, uint32_t *scratch) {
    uint32_t *shapes = scratch;
    uint16_t *depths = (uint16_t *)(shapes + layout->stream_size);
    uint8_t *uses = (uint8_t *)(depths + layout->call_count);
    const char *fault = spki_check_pcs(layout);
    fault = fault ? fault : spki_check_rows(layout, depths);
    fault = fault ? fault : spki_check_column(layout, &layout->frame_groups);
    fault = fault ? fault : spki_check_column(layout, &layout->annexes);
    fault = fault ? fault : spki_check_dictionary(layout, wide_entries_at(layout), uses);
    fault = fault ? fault : spki_check_groups(layout, uses, shapes);
    if (fault) {
        return fault;
    }
    return layout->map_mode == SPKI_MAPS_SLOTS ? spki_check_slot_maps(layout)
                                               : spki_check_maps(layout, uses);
}

SPKI_COLD spk_status spk_verify(const void *blob, size_t size, const spk_allocator *allocator,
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
