#include "format/sparse_column.h"

SPK_INLINE uint32_t offset_in_column(const spk_draft_site *site, bool is_annex) {
    return is_annex ? site->annex : site->frame_group;
}

SPK_INLINE void put_sparse_column(spk_bit_writer *writer, const spk_draft_site *sites,
                                  const spk_layout *layout, bool is_annex) {
    spk_sparse_column column = is_annex ? layout->annexes : layout->frame_groups;
    uint32_t site_count = column.count ? layout->site_count : 0;
    unsigned offset_width = layout->offset_width;
    spk_bit_writer out = *writer;
    uint32_t rank = 0;
    for (uint32_t first = 0; first < site_count; first += SPK_RANK_BLOCK_SITES) {
        uint32_t count = SPK_MIN(site_count - first, SPK_RANK_BLOCK_SITES);
        uint32_t present = 0;
        for (const spk_draft_site *site = sites + first + count; site != sites + first;) {
            present = present * 2 + (offset_in_column(--site, is_annex) != 0);
        }
        spk_put(&out, rank, layout->rank_width);
        spk_put(&out, present, count);
        rank += spk_popcount(present);
    }
    for (uint32_t i = 0; i < site_count; i++) {
        uint32_t offset = offset_in_column(&sites[i], is_annex);
        spk_put(&out, offset, offset_width & (unsigned)spk_all_if(offset != 0));
    }
    *writer = out;
}

void spk_put_sparse_columns(spk_bit_writer *writer, const spk_draft *draft,
                            const spk_layout *layout) {
    put_sparse_column(writer, draft->sites.items, layout, false);
    put_sparse_column(writer, draft->sites.items, layout, true);
}

const char *spk_check_sparse_column(const spk_layout *layout, const spk_sparse_column *column) {
    static const char wrong_count[] = "a column of groups is counted wrongly";
    if (column->count > layout->site_count) {
        return wrong_count;
    }
    uint32_t site_count = column->count ? layout->site_count : 0;
    uint32_t rank = 0;
    for (uint32_t first = 0; first < site_count; first += SPK_RANK_BLOCK_SITES) {
        spk_bit_reader block =
            spk_reader_at(&layout->span, spk_rank_block_at(layout, column, first));
        if (spk_get(&block, layout->rank_width) != rank) {
            return wrong_count;
        }
        rank += spk_popcount(spk_get(&block, SPK_MIN(site_count - first, SPK_RANK_BLOCK_SITES)));
    }
    return rank == column->count ? NULL : wrong_count;
}
