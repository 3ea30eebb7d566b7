/* A group offset for each site, where many are 0. Each block of 32 sites has the count of non-zero
 * offsets before it, then a bit for each site. The non-zero offsets follow all the blocks. */
#ifndef SPK_FORMAT_SPARSE_COLUMN_H
#define SPK_FORMAT_SPARSE_COLUMN_H

#include "format/draft.h"

/* Two columns have this form: the innermost frames' groups, and the annexes. */
void spk_put_sparse_columns(spk_bit_writer *writer, const spk_draft *draft,
                            const spk_layout *layout);
const char *spk_check_sparse_column(const spk_layout *layout, const spk_sparse_column *column);

SPK_INLINE uint64_t spk_rank_block_at(const spk_layout *layout, const spk_sparse_column *column,
                                      uint64_t site) {
    return column->ranks_at +
           site / SPK_RANK_BLOCK_SITES * (layout->rank_width + SPK_RANK_BLOCK_SITES);
}

SPK_INLINE uint32_t spk_get_sparse_offset(const spk_layout *layout, const spk_sparse_column *column,
                                          uint32_t site) {
    if (column->count == 0) {
        return 0;
    }
    uint64_t block = spk_load(&layout->span, spk_rank_block_at(layout, column, site));
    uint32_t rank = spk_shift_out(&block, layout->rank_width);
    unsigned place = site % SPK_RANK_BLOCK_SITES;
    if (!(block >> place & 1)) {
        return 0;
    }
    rank += spk_popcount((uint32_t)(block & spk_mask(place)));
    return spk_entry(&layout->span, column->offsets_at, rank, layout->offset_width);
}

#endif
