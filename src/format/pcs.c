#include "format/pcs.h"

enum { WIDEST_PC_CODE = 15 };

void spk_plan_pcs(const spk_draft *draft, spk_layout *layout) {
    const spk_draft_site *sites = draft->sites.items;
    uint32_t no_pc_count = 0;
    while (no_pc_count < layout->site_count && !sites[no_pc_count].has_pc) {
        no_pc_count++;
    }
    layout->no_pc_count = no_pc_count;
    uint64_t count = spk_pc_count(layout);
    if (count == 0) {
        return;
    }
    /* A bucket is priced below its real size, because a crowded one is slow to search. */
    uint64_t bucket_price = spk_index_width(count);
    uint64_t last_pc = sites[layout->site_count - 1].pc;
    uint64_t best_price = UINT64_MAX;
    for (unsigned code = WIDEST_PC_CODE; code > 0; code--) {
        uint8_t width = spk_coded_width(code);
        uint64_t last_bucket = last_pc >> width;
        uint64_t price = 3 * count * width + 2 * last_bucket * bucket_price;
        if (last_bucket >= count || price > best_price) {
            break;
        }
        best_price = price;
        layout->pc_width = width;
        layout->bucket_count = (uint32_t)last_bucket + 1;
    }
}

void spk_put_pcs(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout) {
    const spk_draft_site *sites = draft->sites.items;
    spk_bit_writer out = *writer;
    uint32_t first = layout->no_pc_count;
    uint32_t site = first;
    for (uint64_t bucket = 1; bucket < layout->bucket_count; bucket++) {
        while (sites[site].pc < bucket << layout->pc_width) {
            site++;
        }
        spk_put(&out, site - first, layout->bucket_width);
    }
    for (site = first; site < layout->site_count; site++) {
        spk_put(&out, sites[site].pc & spk_mask(layout->pc_width), layout->pc_width);
    }
    *writer = out;
}

const char *spk_check_pcs(const spk_layout *layout) {
    uint32_t count = spk_pc_count(layout);
    uint64_t buckets = layout->bucket_count;
    if (buckets > count || (count != 0 && (buckets == 0 || layout->pc_width == 0 ||
                                           (buckets - 1) << layout->pc_width > UINT32_MAX))) {
        return "the buckets do not fit the pcs";
    }
    for (uint32_t i = 0; i < buckets; i++) {
        spk_bucket bucket = spk_get_bucket(layout, i);
        if (bucket.first > bucket.end || bucket.end > count) {
            return "the buckets of pcs are out of order";
        }
        for (uint32_t rank = bucket.first + 1; rank < bucket.end; rank++) {
            if (spk_get_low_pc(layout, rank - 1) > spk_get_low_pc(layout, rank)) {
                return "the pcs are out of order";
            }
        }
    }
    return NULL;
}
