/* A group offset for each site, where many are 0. Each block of 32 sites has the count of non-zero
 * offsets before it, then a bit for each site. The non-zero offsets follow all the blocks. */
#ifndef SPKI_FORMAT_SPARSE_COLUMN_H
#define SPKI_FORMAT_SPARSE_COLUMN_H

#include "format/draft.h"

/* Two columns have this form: the innermost frames' groups, and the annexes. */
void spki_put_sparse_columns(spki_bit_writer *writer, const spki_draft *draft,
                             const spki_layout *layout);
const char *spki_check_sparse_column(const spki_layout *layout, const spki_sparse_column *column);

SPKI_INLINE uint64_t spki_rank_block_at(const spki_layout *layout, const spki_sparse_column *column,
                                        uint64_t site) {
    return column->ranks_at +
           site / SPKI_RANK_BLOCK_SITES * (layout->rank_width + SPKI_RANK_BLOCK_SITES);
}

SPKI_INLINE uint32_t spki_get_sparse_offset(const spki_layout *layout,
                                            const spki_sparse_column *column, uint32_t site) {
    if (column->count == 0) {
        return 0;
    }
    uint64_t block = spki_load(&layout->span, spki_rank_block_at(layout, column, site));
    uint32_t rank = spki_shift_out(&block, layout->rank_width);
    unsigned place = site % SPKI_RANK_BLOCK_SITES;
    if (!(block >> place & 1)) {
        return 0;
    }
    rank += spki_popcount((uint32_t)(block & spki_mask(place)));
    return spki_entry(&layout->span, column->offsets_at, rank, layout->offset_width);
}

#endif
