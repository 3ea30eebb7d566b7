/* The read stream's insides. But for one vector compare in format/pcs.c, spki_try_load is the only
 * way in which the library reads a blob, so this file shows that no read leaves it. */
#ifndef SPKI_STREAM_BIT_READER_H
#define SPKI_STREAM_BIT_READER_H

#include "base/bits.h"

#include <stdbool.h>

enum { SPKI_LOAD_BITS = 57 }; /* what one load gives at least, from any bit of a byte */

typedef struct SPKI_MAY_ALIAS spki_span {
    const uint8_t *bytes;
    uint64_t tail_at; /* the bit from which an 8-byte load could pass the end */
    uint64_t tail;    /* a copy of the bits from there on */
} spki_span;

SPKI_INLINE spki_span spki_span_of(const void *data, size_t size) {
    spki_span span = {data, 0, 0};
    if (SPKI_LIKELY(size >= 8)) {
        span.tail_at = (uint64_t)(size - 8) * 8;
        span.tail = spki_load_le64(span.bytes + size - 8);
    } else {
        for (size_t i = 0; i < size; i++) {
            span.tail |= (uint64_t)span.bytes[i] << 8 * i;
        }
    }
    return span;
}

/* For a fast loop, which leaves the blob's last word to a careful one. */
SPKI_INLINE bool spki_try_load(const spki_span *span, uint64_t at, uint64_t *word) {
    if (SPKI_UNLIKELY(at >= span->tail_at)) {
        return false;
    }
    *word = spki_load_le64(span->bytes + at / 8) >> at % 8;
    return true;
}

/* The bits from `at` on. Those past the end are zero. */
SPKI_INLINE uint64_t spki_load(const spki_span *span, uint64_t at) {
    uint64_t word;
    if (spki_try_load(span, at, &word)) {
        return word;
    }
    uint64_t skipped = at - span->tail_at;
    return span->tail >> skipped % 64 & spki_all_if(skipped < 64);
}

/* A field of up to 32 bits. */
SPKI_INLINE uint32_t spki_field(const spki_span *span, uint64_t at, size_t width) {
    return (uint32_t)(spki_load(span, at) & spki_mask(width));
}

/* Field `index` of a column that starts at `at`. */
SPKI_INLINE uint32_t spki_column_field(const spki_span *span, uint64_t at, uint64_t index,
                                       size_t width) {
    return spki_field(span, at + index * width, width);
}

/* Takes the next field out of a word that is already loaded. */
SPKI_INLINE uint32_t spki_shift_out(uint64_t *word, size_t width) {
    uint32_t field = (uint32_t)(*word & spki_mask(width));
    *word >>= width;
    return field;
}

/* Reads fields one after another. The caller compares `at` with the end when it matters. */
typedef struct SPKI_MAY_ALIAS spki_bit_reader {
    const spki_span *span;
    uint64_t at;
    bool overflowed; /* a number was too large for its type, and read as 0 */
} spki_bit_reader;

SPKI_INLINE spki_bit_reader spki_reader_at(const spki_span *span, uint64_t at) {
    return (spki_bit_reader){span, at, false};
}

/* Up to 32 bits, and up to 64. */
uint32_t spki_get(spki_bit_reader *reader, unsigned width);
uint64_t spki_get_wide(spki_bit_reader *reader, unsigned width);

/* The count of ones that begin a code, up to 32. */
SPKI_INLINE unsigned spki_code_length(uint64_t word) {
    return spki_lowest_bit(~word | (uint64_t)1 << 32);
}

SPKI_INLINE uint64_t spki_coded_number(uint64_t word, unsigned length) {
    return spki_mask(length) + (word >> (length + 1) & spki_mask(length));
}

/* The codes of bit_writer.h. A number above `most`, or above 32 bits, overflows. */
uint64_t spki_get_number64(spki_bit_reader *reader, uint64_t most);
uint32_t spki_get_scaled(spki_bit_reader *reader, unsigned order);

SPKI_INLINE uint32_t spki_get_number(spki_bit_reader *reader, uint32_t most) {
    return (uint32_t)spki_get_number64(reader, most);
}

#endif
