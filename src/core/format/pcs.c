#include "format/pcs.h"

enum { WIDEST_PC_CODE = 15, MOST_BUCKETS_A_PC = 4 };

static unsigned smallest_pc_width(uint64_t count, uint64_t last_pc) {
    unsigned best = 32;
    uint64_t best_bits = UINT64_MAX;
    for (unsigned code = WIDEST_PC_CODE; code > 0; code--) {
        unsigned width = spki_coded_width(code);
        uint64_t bits = count * width + (last_pc >> width) * spki_index_width(count);
        if (last_pc >> width >= count || bits > best_bits) {
            break;
        }
        best = width;
        best_bits = bits;
    }
    return best;
}

void spki_plan_pcs(const spki_draft *draft, spki_layout *layout) {
    const spki_draft_site *sites = draft->sites.items;
    uint32_t no_pc_count = 0;
    while (no_pc_count < layout->site_count && !sites[no_pc_count].has_pc) {
        no_pc_count++;
    }
    layout->no_pc_count = no_pc_count;
    uint64_t count = spki_pc_count(layout);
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

void spki_put_buckets(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout) {
    const spki_draft_site *sites = draft->sites.items;
    spki_bit_writer out = *writer;
    uint32_t site = layout->no_pc_count;
    for (uint64_t bucket = 1; bucket < layout->bucket_count; bucket++) {
        while (sites[site].pc < bucket << layout->pc_width) {
            site++;
        }
        spki_put(&out, site - layout->no_pc_count, layout->site_width);
    }
    *writer = out;
}

void spki_put_pcs(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout) {
    const spki_draft_site *sites = draft->sites.items;
    spki_bit_writer out = *writer;
    unsigned width = layout->pc_width;
    for (uint32_t site = layout->no_pc_count, end = layout->site_count; site < end; site++) {
        spki_put(&out, sites[site].pc & spki_mask(width), width);
    }
    *writer = out;
}

const char *spki_check_pcs(const spki_layout *layout) {
    uint32_t count = spki_pc_count(layout);
    uint64_t buckets = layout->bucket_count;
    if (buckets > (uint64_t)count * MOST_BUCKETS_A_PC ||
        (count != 0 && (buckets == 0 || layout->pc_width == 0 ||
                        (buckets - 1) << layout->pc_width > UINT32_MAX))) {
        return "the buckets do not fit the pcs";
    }
    for (uint32_t i = 0; i < buckets; i++) {
        spki_bucket bucket = spki_get_bucket(layout, i);
        if (bucket.first > bucket.end || bucket.end > count) {
            return "the buckets of pcs are out of order";
        }
        for (uint32_t rank = bucket.first + 1; rank < bucket.end; rank++) {
            if (spki_get_low_pc(layout, rank - 1) > spki_get_low_pc(layout, rank)) {
                return "the pcs are out of order";
            }
        }
    }
    return NULL;
}
