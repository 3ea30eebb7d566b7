/* The quick parts of a search for a pc. pcs.c describes the section. */
#ifndef SPKI_FORMAT_PCS_H
#define SPKI_FORMAT_PCS_H

#include "format/layout.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef struct spki_pc_bucket {
    uint32_t first, end; /* ranks */
} spki_pc_bucket;

SPKI_INLINE spki_pc_bucket spki_inline_bucket(const spki_layout *layout, uint64_t bucket) {
    size_t width = layout->site_width;
    /* For bucket 0 this starts in the header, which is longer than any entry. */
    uint64_t pair = spki_load(&layout->span, layout->buckets_at + bucket * width - width);
    uint32_t first = (uint32_t)(pair & spki_mask(width) & spki_all_if(bucket != 0));
    uint32_t end = (uint32_t)(pair >> width & spki_mask(width));
    end ^=
        (end ^ spki_pc_count(layout)) & (uint32_t)spki_all_if(bucket + 1 == layout->bucket_count);
    return (spki_pc_bucket){first, end};
}

/* For pcs that are 8 wide, compares the 16 bytes that end with the bucket. False if that cannot be
 * done. It is the one read that bypasses spki_load. */
SPKI_INLINE bool spki_find_by_vector(const spki_layout *layout, spki_pc_bucket bucket, uint32_t pc,
                                     uint32_t *site) {
#ifdef __SSE2__
    uint32_t count = bucket.end - bucket.first;
    size_t start = (size_t)(layout->pcs_at / 8) + bucket.end - 16;
    if (SPKI_LIKELY(count <= 16 && start < layout->size && start + 16 <= layout->size)) {
        __m128i lows = _mm_loadu_si128((const __m128i *)(layout->span.bytes + start));
        __m128i equal = _mm_cmpeq_epi8(lows, _mm_set1_epi8((char)pc));
        unsigned matches = (unsigned)_mm_movemask_epi8(equal) >> (16 - count);
        *site = SPKI_LIKELY(matches) ? layout->no_pc_count + bucket.first + spki_lowest_bit(matches)
                                     : SPK_NO_SITE;
        return true;
    }
#endif
    (void)layout, (void)bucket, (void)pc, (void)site;
    return false;
}

#endif
