/* What every read of HotSpot's format is made of. */
#ifndef SPK_BENCH_BASELINE_BYTES_H
#define SPK_BENCH_BASELINE_BYTES_H

#include "baseline.h"

SPKI_INLINE uint32_t take_integer(unsigned bias, const uint8_t **at) {
    uint32_t byte = *(*at)++;
    uint32_t sum = byte - bias;
    for (unsigned shift = 6; SPKI_UNLIKELY(byte >= HOTSPOT_FIRST_LONG_BYTE) && shift <= 24;
         shift += 6) {
        byte = *(*at)++;
        sum += (byte - bias) << shift;
    }
    return sum;
}

/* A branch-free bisection of rows that begin with their pc. Null if none has it. */
SPKI_INLINE const uint8_t *find_row(const uint8_t *rows, size_t count, size_t row_size,
                                    uint32_t pc) {
    if (count == 0) {
        return NULL;
    }
    while (count > 1) {
        size_t half = count / 2;
        const uint8_t *middle = rows + half * row_size;
        rows = (int32_t)spki_load_le32(middle) <= (int32_t)pc ? middle : rows;
        count -= half;
    }
    return spki_load_le32(rows) == pc ? rows : NULL;
}

#endif
