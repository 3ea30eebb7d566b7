/* The sorted pcs. Each keeps its low `pc_width` bits; the high bits name a bucket, and a directory
 * gives the first pc of each bucket but the first.
 *
 * The low bits end the blob. There they lie on byte boundaries at no cost when they are 8 wide, and
 * they keep the other sections off the last word, which is slower to load.
 *
 * Here a pc's rank counts only the sites that have one. */
#ifndef SPKI_FORMAT_PCS_H
#define SPKI_FORMAT_PCS_H

#include "format/draft.h"

void spki_plan_pcs(const spki_draft *draft, spki_layout *layout);
void spki_put_buckets(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout);
void spki_put_pcs(spki_bit_writer *writer, const spki_draft *draft, const spki_layout *layout);

/* Like every spki_check_ function, returns what is wrong, or null. */
const char *spki_check_pcs(const spki_layout *layout);

typedef struct spki_bucket {
    uint32_t first, end; /* ranks */
} spki_bucket;

SPKI_INLINE spki_bucket spki_get_bucket(const spki_layout *layout, uint64_t bucket) {
    size_t width = layout->site_width;
    /* For bucket 0 this starts in the header, which is longer than any entry. */
    uint64_t pair = spki_load(&layout->span, layout->buckets_at + bucket * width - width);
    uint32_t first = (uint32_t)(pair & spki_mask(width) & spki_all_if(bucket != 0));
    uint32_t end = (uint32_t)(pair >> width & spki_mask(width));
    end ^=
        (end ^ spki_pc_count(layout)) & (uint32_t)spki_all_if(bucket + 1 == layout->bucket_count);
    return (spki_bucket){first, end};
}

SPKI_INLINE uint32_t spki_get_low_pc(const spki_layout *layout, uint32_t rank) {
    return spki_entry(&layout->span, layout->pcs_at, rank, layout->pc_width);
}

#endif
