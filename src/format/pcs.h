/* The sorted pcs. Each keeps its low `pc_width` bits; the high bits name a bucket, and a directory
 * gives the first pc of each bucket but the first.
 *
 * The low bits end the blob. There they lie on byte boundaries at no cost when they are 8 wide, and
 * they keep the other sections off the last word, which is slower to load.
 *
 * Here a pc's rank counts only the sites that have one. */
#ifndef SPK_FORMAT_PCS_H
#define SPK_FORMAT_PCS_H

#include "format/draft.h"

void spk_plan_pcs(const spk_draft *draft, spk_layout *layout);
void spk_put_buckets(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout);
void spk_put_pcs(spk_bit_writer *writer, const spk_draft *draft, const spk_layout *layout);

/* Like every spk_check_ function, returns what is wrong, or null. */
const char *spk_check_pcs(const spk_layout *layout);

typedef struct spk_bucket {
    uint32_t first, end; /* ranks */
} spk_bucket;

SPK_INLINE spk_bucket spk_get_bucket(const spk_layout *layout, uint64_t bucket) {
    size_t width = layout->site_width;
    /* For bucket 0 this starts in the header, which is longer than any entry. */
    uint64_t pair = spk_load(&layout->span, layout->buckets_at + bucket * width - width);
    uint32_t first = (uint32_t)(pair & spk_mask(width) & spk_all_if(bucket != 0));
    uint32_t end = (uint32_t)(pair >> width & spk_mask(width));
    end ^= (end ^ spk_pc_count(layout)) & (uint32_t)spk_all_if(bucket + 1 == layout->bucket_count);
    return (spk_bucket){first, end};
}

SPK_INLINE uint32_t spk_get_low_pc(const spk_layout *layout, uint32_t rank) {
    return spk_entry(&layout->span, layout->pcs_at, rank, layout->pc_width);
}

#endif
