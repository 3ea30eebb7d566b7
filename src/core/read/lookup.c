/* From a pc to a site, and back. */
#include "format/pcs.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* To compare a word of pcs at once: it holds `count` lanes of one width. */
typedef struct pc_lanes {
    uint64_t lowest_bits; /* of every lane */
    uint32_t count;
    uint32_t reciprocal; /* 2^16 over the width, rounded up, to divide by it */
} pc_lanes;

#define LANES_OF(W)                                                                                \
    [W] = {SPKI_MASK_1(SPKI_LOAD_BITS / (W) * (W)) / SPKI_MASK_1(W), SPKI_LOAD_BITS / (W),         \
           65536 / (W) + 1}

static const pc_lanes lanes_by_width[33] = {LANES_OF(1),  LANES_OF(2),  LANES_OF(3),  LANES_OF(4),
                                            LANES_OF(5),  LANES_OF(6),  LANES_OF(7),  LANES_OF(8),
                                            LANES_OF(9),  LANES_OF(10), LANES_OF(11), LANES_OF(12),
                                            LANES_OF(16), LANES_OF(20), LANES_OF(32)};

/* The first rank in the bucket whose low bits are at least `low`, or the bucket's end. */
static uint32_t bisect_bucket(const spki_layout *layout, spki_bucket bucket, uint32_t low) {
    uint32_t first = bucket.first;
    for (uint32_t count = bucket.end - bucket.first; count > 0; count /= 2) {
        uint32_t is_below = spki_get_low_pc(layout, first + count / 2) < low;
        first += (count - count / 2) & (0 - is_below);
    }
    return first;
}

static SPKI_NOINLINE uint32_t find_in_crowded_bucket(const spki_layout *layout, spki_bucket bucket,
                                                     uint32_t low) {
    if (bucket.first >= bucket.end) {
        return SPK_NO_SITE;
    }
    uint32_t rank = bisect_bucket(layout, bucket, low);
    return rank < bucket.end && spki_get_low_pc(layout, rank) == low ? layout->no_pc_count + rank
                                                                     : SPK_NO_SITE;
}

static SPKI_NOINLINE uint32_t find_by_words(const spki_layout *layout, uint32_t pc) {
    size_t width = layout->pc_width;
    uint64_t high = (uint64_t)pc >> width;
    uint64_t low = pc & spki_mask(width);
    if (SPKI_UNLIKELY(high >= layout->bucket_count)) {
        return SPK_NO_SITE;
    }
    spki_bucket bucket = spki_get_bucket(layout, high);
    const pc_lanes *lanes = &lanes_by_width[width];
    uint64_t differences =
        spki_load(&layout->span, layout->pcs_at + (uint64_t)bucket.first * width) ^
        low * lanes->lowest_bits;
    /* Subtracting 1 from each lane sets the top bit of one that was zero. A borrow can mark others
     * too, but only above the first. */
    uint64_t matches =
        (differences - lanes->lowest_bits) & ~differences & lanes->lowest_bits << width >> 1;
    if (SPKI_UNLIKELY(matches == 0)) {
        bucket.first += lanes->count;
        return find_in_crowded_bucket(layout, bucket, (uint32_t)low);
    }
    uint32_t rank = bucket.first + (spki_lowest_bit(matches) * lanes->reciprocal >> 16);
    return SPKI_LIKELY(rank < bucket.end) ? layout->no_pc_count + rank : SPK_NO_SITE;
}

uint32_t spk_find_site(const spk_unit *unit, uint32_t pc) {
    const spki_layout *layout = spki_layout_of(unit);
#ifdef __SSE2__
    /* Compares the 16 bytes that end with the bucket. It is the one read that bypasses spki_load.
     */
    if (SPKI_LIKELY(layout->pc_width == 8 && pc / 256 < layout->bucket_count)) {
        spki_bucket bucket = spki_get_bucket(layout, pc / 256);
        uint32_t count = bucket.end - bucket.first;
        size_t start = (size_t)(layout->pcs_at / 8) + bucket.end - 16;
        if (SPKI_LIKELY(count <= 16 && start < layout->size && start + 16 <= layout->size)) {
            __m128i lows = _mm_loadu_si128((const __m128i *)(layout->span.bytes + start));
            __m128i equal = _mm_cmpeq_epi8(lows, _mm_set1_epi8((char)pc));
            unsigned matches = (unsigned)_mm_movemask_epi8(equal) >> (16 - count);
            return SPKI_LIKELY(matches)
                       ? layout->no_pc_count + bucket.first + spki_lowest_bit(matches)
                       : SPK_NO_SITE;
        }
    }
#endif
    return find_by_words(layout, pc);
}

/* How many sites have a pc below `pc`, which may be 2^32. */
static uint32_t count_pcs_below(const spki_layout *layout, uint64_t pc) {
    uint64_t high = pc >> layout->pc_width;
    if (high >= layout->bucket_count) {
        return spki_pc_count(layout);
    }
    return bisect_bucket(layout, spki_get_bucket(layout, high),
                         (uint32_t)(pc & spki_mask(layout->pc_width)));
}

uint32_t spk_find_site_at_or_after(const spk_unit *unit, uint32_t pc) {
    const spki_layout *layout = spki_layout_of(unit);
    uint32_t rank = count_pcs_below(layout, pc);
    return rank < spki_pc_count(layout) ? layout->no_pc_count + rank : SPK_NO_SITE;
}

uint32_t spk_find_site_at_or_before(const spk_unit *unit, uint32_t pc) {
    const spki_layout *layout = spki_layout_of(unit);
    uint32_t count = count_pcs_below(layout, (uint64_t)pc + 1);
    if (count == 0) {
        return SPK_NO_SITE;
    }
    /* That is the last site at its pc, and the first is wanted. */
    return spk_find_site(unit, (uint32_t)spk_site_pc(unit, layout->no_pc_count + count - 1));
}

int64_t spk_site_pc(const spk_unit *unit, uint32_t site) {
    const spki_layout *layout = spki_layout_of(unit);
    if (site < layout->no_pc_count || site >= layout->site_count) {
        return SPK_NO_PC;
    }
    uint32_t rank = site - layout->no_pc_count;
    uint64_t high = 0;
    for (uint32_t count = layout->bucket_count; count > 1; count -= count / 2) {
        high += count / 2 & spki_all_if(spki_get_bucket(layout, high + count / 2).first <= rank);
    }
    return (int64_t)(high << layout->pc_width | spki_get_low_pc(layout, rank));
}
