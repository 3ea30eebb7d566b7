#include "format/pack.h"

#include "base/error.h"
#include "format/pcs.h"
#include "format/rows.h"
#include "format/slot_maps.h"
#include "format/sparse_column.h"

enum { TABLES_HEADER_BITS = 19 }; /* about this much of a header is left out with slot maps */

void spk_packer_init(spk_packer *packer, const spk_allocator *allocator) {
    memset(packer, 0, sizeof *packer);
    spk_stream_init(&packer->dictionary.wide, allocator);
    spk_stream_init(&packer->maps.bits, allocator);
    spk_stream_init(&packer->blob, allocator);
}

void spk_packer_release(spk_packer *packer, const spk_allocator *allocator) {
    SPK_RELEASE_ARRAY(allocator, packer->dictionary.codes);
    SPK_RELEASE_ARRAY(allocator, packer->maps.blocks);
    SPK_RELEASE_ARRAY(allocator, packer->maps.columns);
    SPK_RELEASE_ARRAY(allocator, packer->maps.list);
    SPK_RELEASE_ARRAY(allocator, packer->maps.bitmaps);
    spk_stream_release(&packer->dictionary.wide);
    spk_stream_release(&packer->maps.bits);
    spk_stream_release(&packer->blob);
}

/* What the dictionary and the blocks of maps would take, to weigh slot maps against. */
static uint64_t table_bits(const spk_packer *packer, const spk_layout *layout) {
    uint64_t entry_bits = (uint64_t)layout->tag_width + layout->payload_width;
    uint64_t block_bits =
        (uint64_t)layout->map_offset_width + SPK_MAP_FORM_BITS + spk_root_count_width(layout);
    return TABLES_HEADER_BITS + layout->dictionary_count * entry_bits +
           packer->dictionary.wide.bit_count + packer->maps.blocks.count * block_bits +
           layout->site_count + packer->maps.bits.bit_count;
}

/* Writes the header, and makes room for the sections and for `rest_bits` after the map directory.
 */
static spk_status begin_blob(spk_stream *blob, spk_layout *layout, uint64_t rest_bits,
                             spk_bit_writer *writer, spk_error *error) {
    spk_stream_reset(blob);
    if (!spk_stream_begin(blob, SPK_MOST_HEADER_BITS, writer)) {
        return spk_fail_memory(error);
    }
    uint64_t bit_count =
        spk_put_header(blob->bytes, layout, writer) + rest_bits + spk_pc_bits(layout);
    spk_stream_end(blob, writer);
    if (bit_count > (uint64_t)SPK_MAX_BLOB_SIZE * 8) {
        spk_fail(error, SPK_ERROR_LIMIT, "the blob would pass the limit of %u bytes",
                 SPK_MAX_BLOB_SIZE);
        return SPK_ERROR_LIMIT;
    }
    return spk_stream_begin(blob, bit_count, writer) ? SPK_OK : spk_fail_memory(error);
}

spk_status spk_pack(spk_packer *packer, const spk_allocator *allocator, const spk_draft *draft,
                    spk_error *error) {
    spk_layout layout = {.site_count = (uint32_t)draft->sites.count,
                         .stream_size = (uint32_t)spk_stream_data_size(&draft->groups),
                         .code_size_width = spk_header_width(draft->code_size),
                         .frame_size_width = spk_header_width(draft->frame_size)};
    spk_plan_pcs(draft, &layout);
    spk_plan_rows(draft, &layout);
    spk_status status = spk_plan_dictionary(allocator, draft, &layout, &packer->dictionary)
                            ? spk_plan_maps(allocator, draft, &layout, &packer->maps)
                            : SPK_ERROR_MEMORY;
    if (status == SPK_ERROR_LIMIT) {
        return spk_fail(error, status, "a site passes the limit of %u roots", SPK_MAX_ROOTS);
    }
    if (status != SPK_OK) {
        return spk_fail_memory(error);
    }

    spk_slots slots;
    uint64_t rest_bits = spk_plan_slot_maps(draft, &layout, &slots);
    if (rest_bits != UINT64_MAX && rest_bits <= table_bits(packer, &layout)) {
        layout.map_mode = SPK_MAPS_SLOTS;
        layout.dictionary_count = 0;
        spk_stream_reset(&packer->dictionary.wide);
    } else {
        rest_bits = packer->maps.bits.bit_count + packer->dictionary.wide.bit_count;
    }

    spk_bit_writer writer;
    status = begin_blob(&packer->blob, &layout, rest_bits, &writer, error);
    if (status != SPK_OK) {
        return status;
    }
    spk_put(&writer, draft->code_size, layout.code_size_width);
    spk_put(&writer, draft->frame_size, layout.frame_size_width);
    spk_put_buckets(&writer, draft, &layout);
    if (layout.map_mode == SPK_MAPS_SLOTS) {
        spk_put_slot_maps(&writer, draft, &slots);
    } else {
        spk_put_rows(&writer, draft, &layout);
        spk_put_sparse_columns(&writer, draft, &layout);
        spk_put_stream(&writer, &draft->groups);
        spk_put_dictionary(&writer, &packer->dictionary, &layout);
        spk_put_maps(&writer, &packer->maps, &layout);
    }
    spk_put(&writer, 0, (unsigned)(0 - (writer.fill + spk_pc_bits(&layout))) % 8);
    spk_put_stream(&writer, &packer->dictionary.wide);
    spk_put_pcs(&writer, draft, &layout);
    spk_stream_end(&packer->blob, &writer);
    return SPK_OK;
}
