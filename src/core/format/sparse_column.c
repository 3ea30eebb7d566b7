#include "format/sparse_column.h"

SPKI_INLINE uint32_t offset_in_column(const spki_draft_site *site, bool is_annex) {
    return is_annex ? site->annex : site->frame_group;
}

SPKI_INLINE void put_sparse_column(spki_bit_writer *writer, const spki_draft_site *sites,
                                   const spki_layout *layout, bool is_annex) {
    spki_sparse_column column = is_annex ? layout->annexes : layout->frame_groups;
    uint32_t site_count = column.count ? layout->site_count : 0;
    unsigned offset_width = layout->offset_width;
    spki_bit_writer out = *writer;
    uint32_t rank = 0;
    for (uint32_t first = 0; first < site_count; first += SPKI_RANK_BLOCK_SITES) {
        uint32_t count = SPKI_MIN(site_count - first, SPKI_RANK_BLOCK_SITES);
        uint32_t present = 0;
        for (const spki_draft_site *site = sites + first + count; site != sites + first;) {
            present = present * 2 + (offset_in_column(--site, is_annex) != 0);
        }
        spki_put(&out, rank, layout->rank_width);
        spki_put(&out, present, count);
        rank += spki_popcount(present);
    }
    for (uint32_t i = 0; i < site_count; i++) {
        uint32_t offset = offset_in_column(&sites[i], is_annex);
        spki_put(&out, offset, offset_width & (unsigned)spki_all_if(offset != 0));
    }
    *writer = out;
}

void spki_put_sparse_columns(spki_bit_writer *writer, const spki_draft *draft,
                             const spki_layout *layout) {
    put_sparse_column(writer, draft->sites.items, layout, false);
    put_sparse_column(writer, draft->sites.items, layout, true);
}

const char *spki_check_sparse_column(const spki_layout *layout, const spki_sparse_column *column) {
    static const char wrong_count[] = "a column of groups is counted wrongly";
    if (column->count > layout->site_count) {
        return wrong_count;
    }
    uint32_t site_count = column->count ? layout->site_count : 0;
    uint32_t rank = 0;
    for (uint32_t first = 0; first < site_count; first += SPKI_RANK_BLOCK_SITES) {
        spki_bit_reader block =
            spki_reader_at(&layout->span, spki_rank_block_at(layout, column, first));
        if (spki_get(&block, layout->rank_width) != rank) {
            return wrong_count;
        }
        rank +=
            spki_popcount(spki_get(&block, SPKI_MIN(site_count - first, SPKI_RANK_BLOCK_SITES)));
    }
    return rank == column->count ? NULL : wrong_count;
}
