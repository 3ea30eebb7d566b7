/* The read stream's insides. But for one vector compare in read/lookup.c, spk_try_load is the only
 * way in which the library reads a blob, so this file shows that no read leaves it. */
#ifndef SPK_STREAM_BIT_READER_H
#define SPK_STREAM_BIT_READER_H

#include "base/bits.h"

#include <stdbool.h>

enum { SPK_LOAD_BITS = 57 }; /* what one load gives at least, from any bit of a byte */

typedef struct SPK_MAY_ALIAS spk_span {
    const uint8_t *bytes;
    uint64_t tail_at; /* the bit from which an 8-byte load could pass the end */
    uint64_t tail;    /* a copy of the bits from there on */
} spk_span;

SPK_INLINE spk_span spk_span_of(const void *data, size_t size) {
    spk_span span = {data, 0, 0};
    if (SPK_LIKELY(size >= 8)) {
        span.tail_at = (uint64_t)(size - 8) * 8;
        span.tail = spk_load_le64(span.bytes + size - 8);
    } else {
        for (size_t i = 0; i < size; i++) {
            span.tail |= (uint64_t)span.bytes[i] << 8 * i;
        }
    }
    return span;
}

/* For a fast loop, which leaves the blob's last word to a careful one. */
SPK_INLINE bool spk_try_load(const spk_span *span, uint64_t at, uint64_t *word) {
    if (SPK_UNLIKELY(at >= span->tail_at)) {
        return false;
    }
    *word = spk_load_le64(span->bytes + at / 8) >> at % 8;
    return true;
}

/* The bits from `at` on. Those past the end are zero. */
SPK_INLINE uint64_t spk_load(const spk_span *span, uint64_t at) {
    uint64_t word;
    if (spk_try_load(span, at, &word)) {
        return word;
    }
    uint64_t skipped = at - span->tail_at;
    return span->tail >> skipped % 64 & spk_all_if(skipped < 64);
}

/* A field of up to 32 bits. */
SPK_INLINE uint32_t spk_field(const spk_span *span, uint64_t at, size_t width) {
    return (uint32_t)(spk_load(span, at) & spk_mask(width));
}

/* Entry `index` of a column that starts at `at`. */
SPK_INLINE uint32_t spk_entry(const spk_span *span, uint64_t at, uint64_t index, size_t width) {
    return spk_field(span, at + index * width, width);
}

/* Takes the next field out of a word that is already loaded. */
SPK_INLINE uint32_t spk_shift_out(uint64_t *word, size_t width) {
    uint32_t field = (uint32_t)(*word & spk_mask(width));
    *word >>= width;
    return field;
}

/* Reads fields one after another. The caller compares `at` with the end when it matters. */
typedef struct SPK_MAY_ALIAS spk_bit_reader {
    const spk_span *span;
    uint64_t at;
    bool overflowed; /* a number was too large for its type, and read as 0 */
} spk_bit_reader;

SPK_INLINE spk_bit_reader spk_reader_at(const spk_span *span, uint64_t at) {
    return (spk_bit_reader){span, at, false};
}

/* Up to 32 bits. */
SPK_INLINE uint32_t spk_get(spk_bit_reader *reader, unsigned width) {
    uint32_t field = spk_field(reader->span, reader->at, width);
    reader->at += width;
    return field;
}

/* Up to 64 bits. */
uint64_t spk_get_wide(spk_bit_reader *reader, unsigned width);

/* A code too long for one load. */
uint64_t spk_get_long_number(spk_bit_reader *reader);

/* The codes of bit_writer.h, for a number of at most `most`. */
SPK_INLINE uint64_t spk_get_number64(spk_bit_reader *reader, uint64_t most) {
    uint64_t word = spk_load(reader->span, reader->at);
    unsigned length = spk_lowest_bit(~word | (uint64_t)1 << 32);
    uint64_t number = spk_mask(length) + (word >> (length + 1) & spk_mask(length));
    if (SPK_LIKELY(2 * length < SPK_LOAD_BITS)) {
        reader->at += 2 * length + 1;
    } else {
        spk_bit_reader copy = *reader; /* so that the caller's can stay in registers */
        number = spk_get_long_number(&copy);
        *reader = copy;
    }
    if (SPK_UNLIKELY(number > most)) {
        reader->overflowed = true;
        return 0;
    }
    return number;
}

SPK_INLINE uint32_t spk_get_scaled(spk_bit_reader *reader, unsigned order) {
    uint32_t high = (uint32_t)spk_get_number64(reader, UINT32_MAX >> order);
    return high << order | spk_get(reader, order);
}

SPK_INLINE uint32_t spk_get_number(spk_bit_reader *reader) {
    return (uint32_t)spk_get_number64(reader, UINT32_MAX);
}

#endif
