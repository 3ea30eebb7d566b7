#include "format/pcs.h"

enum { WIDEST_PC_CODE = 15, MOST_BUCKETS_A_PC = 4 };

static unsigned smallest_pc_width(uint64_t count, uint64_t last_pc) {
    unsigned best = 32;
    uint64_t best_bits = UINT64_MAX;
    for (unsigned code = WIDEST_PC_CODE; code > 0; code--) {
        unsigned width = spk_coded_width(code);
        uint64_t bits = count * width + (last_pc >> width) * spk_index_width(count);
        if (last_pc >> width >= count || bits > best_bits) {
            break;
        }
        best = width;
        best_bits = bits;
    }
    return best;
}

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
    uint64_t last_pc = sites[layout->site_count - 1].pc;
    /* Bytes are the quickest to search, and in real code within 0.4 bits a pc of the smallest. */
    unsigned width = 8;
    if (last_pc >> width >= count * MOST_BUCKETS_A_PC) {
        width = smallest_pc_width(count, last_pc);
    }
    layout->pc_width = width;
    layout->bucket_count = (uint32_t)(last_pc >> width) + 1;
}

void spk_put_buckets(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout) {
    const spk_draft_site *sites = draft->sites.items;
    spk_bit_writer out = *writer;
    uint32_t site = layout->no_pc_count;
    for (uint64_t bucket = 1; bucket < layout->bucket_count; bucket++) {
        while (sites[site].pc < bucket << layout->pc_width) {
            site++;
        }
        spk_put(&out, site - layout->no_pc_count, layout->site_width);
    }
    *writer = out;
}

void spk_put_pcs(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout) {
    const spk_draft_site *sites = draft->sites.items;
    spk_bit_writer out = *writer;
    unsigned width = layout->pc_width;
    for (uint32_t site = layout->no_pc_count, end = layout->site_count; site < end; site++) {
        spk_put(&out, sites[site].pc & spk_mask(width), width);
    }
    *writer = out;
}

const char *spk_check_pcs(const spk_layout *layout) {
    uint32_t count = spk_pc_count(layout);
    uint64_t buckets = layout->bucket_count;
    if (buckets > (uint64_t)count * MOST_BUCKETS_A_PC ||
        (count != 0 && (buckets == 0 || layout->pc_width == 0 ||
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
