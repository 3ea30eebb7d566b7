#include "format/pack.h"

#include "base/error.h"
#include "format/pcs.h"
#include "format/rows.h"
#include "format/slot_maps.h"
#include "format/sparse_column.h"

enum { TABLES_HEADER_BITS = 19 }; /* about this much of a header is left out with slot maps */

void spki_packer_init(spki_packer *packer, const spk_allocator *allocator) {
    memset(packer, 0, sizeof *packer);
    spki_stream_init(&packer->dictionary.wide, allocator);
    spki_stream_init(&packer->maps.bits, allocator);
    spki_stream_init(&packer->blob, allocator);
}

void spki_packer_release(spki_packer *packer, const spk_allocator *allocator) {
    SPKI_RELEASE_ARRAY(allocator, packer->dictionary.codes);
    SPKI_RELEASE_ARRAY(allocator, packer->maps.blocks);
    SPKI_RELEASE_ARRAY(allocator, packer->maps.columns);
    SPKI_RELEASE_ARRAY(allocator, packer->maps.list);
    SPKI_RELEASE_ARRAY(allocator, packer->maps.bitmaps);
    spki_stream_release(&packer->dictionary.wide);
    spki_stream_release(&packer->maps.bits);
    spki_stream_release(&packer->blob);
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

/* Writes the header, and makes room for the sections and for `rest_bits` after the map directory.
 */
static spk_status begin_blob(spk_stream *blob, spki_layout *layout, uint64_t rest_bits,
                             spki_bit_writer *writer, spk_error *error) {
    spk_stream_reset(blob);
    if (!spki_stream_begin(blob, SPKI_MOST_HEADER_BITS, writer)) {
        return spki_fail_memory(error);
    }
    uint64_t bit_count =
        spki_put_header(blob->bytes, layout, writer) + rest_bits + spki_pc_bits(layout);
    spki_stream_end(blob, writer);
    if (bit_count > (uint64_t)SPK_MAX_BLOB_SIZE * 8) {
        spki_fail(error, SPK_ERROR_LIMIT, "the blob would pass the limit of %u bytes",
                  SPK_MAX_BLOB_SIZE);
        return SPK_ERROR_LIMIT;
    }
    return spki_stream_begin(blob, bit_count, writer) ? SPK_OK : spki_fail_memory(error);
}

spk_status spki_pack(spki_packer *packer, const spk_allocator *allocator, const spki_draft *draft,
                     spk_error *error) {
    spki_layout layout = {.site_count = (uint32_t)draft->sites.count,
                          .stream_size = (uint32_t)spk_stream_data_size(&draft->groups),
                          .code_size_width = spki_header_width(draft->code_size),
                          .frame_size_width = spki_header_width(draft->frame_size)};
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

    spki_bit_writer writer;
    status = begin_blob(&packer->blob, &layout, rest_bits, &writer, error);
    if (status != SPK_OK) {
        return status;
    }
    spki_put(&writer, draft->code_size, layout.code_size_width);
    spki_put(&writer, draft->frame_size, layout.frame_size_width);
    spki_put_buckets(&writer, draft, &layout);
    if (layout.map_mode == SPKI_MAPS_SLOTS) {
        spki_put_slot_maps(&writer, draft, &slots);
    } else {
        spki_put_rows(&writer, draft, &layout);
        spki_put_sparse_columns(&writer, draft, &layout);
        spki_put_stream(&writer, &draft->groups);
        spki_put_dictionary(&writer, &packer->dictionary, &layout);
        spki_put_maps(&writer, &packer->maps, &layout);
    }
    spki_put(&writer, 0, (unsigned)(0 - (writer.fill + spki_pc_bits(&layout))) % 8);
    spki_put_stream(&writer, &packer->dictionary.wide);
    spki_put_pcs(&writer, draft, &layout);
    spki_stream_end(&packer->blob, &writer);
    return SPK_OK;
}
