/* The write stream's insides: reserve room once, then put bits with no further checks.
 * Bits fill each byte from its lowest up. */
#ifndef SPK_STREAM_BIT_WRITER_H
#define SPK_STREAM_BIT_WRITER_H

#include "base/bits.h"

#include <scopepack/stream.h>

enum {
    SPK_PUT_BITS = 56,    /* the widest field of one spk_put */
    SPK_NUMBER_BITS = 65, /* the longest code of a 32-bit number */
    SPK_STREAM_SLACK = 9  /* bytes that a put may touch past the last full one */
};

struct spk_stream {
    uint8_t *bytes;
    size_t capacity;
    uint64_t bit_count;
    spk_status status;
    spk_allocator allocator;
};

/* Lives in registers between spk_stream_begin and spk_stream_end. */
typedef struct spk_bit_writer {
    uint8_t *at;
    uint64_t pending; /* the bits of the byte at `at` */
    unsigned fill;    /* how many, 0 to 7 */
} spk_bit_writer;

/* For a stream that is part of another object. */
void spk_stream_init(spk_stream *stream, const spk_allocator *allocator);
void spk_stream_release(spk_stream *stream);
bool spk_stream_grow(spk_stream *stream, uint64_t byte_count);

/* These are false if the stream has failed, now or before. */
SPK_INLINE bool spk_stream_reserve(spk_stream *stream, uint64_t byte_count) {
    return SPK_LIKELY(stream->status == SPK_OK) &&
           (SPK_LIKELY(byte_count <= stream->capacity) || spk_stream_grow(stream, byte_count));
}

/* Makes room for `most_bits` more. */
SPK_INLINE bool spk_stream_begin(spk_stream *stream, uint64_t most_bits, spk_bit_writer *writer) {
    if (!spk_stream_reserve(stream, (stream->bit_count + most_bits) / 8 + SPK_STREAM_SLACK)) {
        return false;
    }
    writer->at = stream->bytes + stream->bit_count / 8;
    writer->fill = stream->bit_count % 8;
    writer->pending = writer->fill ? *writer->at : 0;
    return true;
}

SPK_INLINE void spk_stream_end(spk_stream *stream, const spk_bit_writer *writer) {
    stream->bit_count = (uint64_t)(writer->at - stream->bytes) * 8 + writer->fill;
}

/* The bodies of the public functions of these names, for the recorder to inline. The padding of a
 * byte is zero already. */
SPK_INLINE size_t spk_finish_group(spk_stream *stream) {
    stream->bit_count = (stream->bit_count + 7) & ~(uint64_t)7;
    return (size_t)(stream->bit_count / 8);
}

SPK_INLINE size_t spk_start_group(spk_stream *stream) {
    return spk_finish_group(stream);
}

/* Writes a group's first bits, up to SPK_PUT_BITS of them. False if the stream has failed. */
SPK_INLINE bool spk_write_first_bits(spk_stream *stream, uint64_t bits, unsigned width) {
    size_t start = (size_t)(stream->bit_count / 8);
    if (!spk_stream_reserve(stream, (uint64_t)start + SPK_PUT_BITS / 8 + SPK_STREAM_SLACK)) {
        return false;
    }
    uint64_t end = stream->bit_count + width;
    spk_store_le64(stream->bytes + start, bits);
    stream->bit_count = end;
    return true;
}

/* `offset` is within the data. */
SPK_INLINE void spk_roll_back(spk_stream *stream, size_t offset) {
    stream->bit_count = (uint64_t)offset * 8;
}

/* `bits` fits in `width`, which is at most SPK_PUT_BITS. */
SPK_INLINE void spk_put(spk_bit_writer *writer, uint64_t bits, unsigned width) {
    uint64_t word = writer->pending | bits << writer->fill;
    unsigned filled = writer->fill + width;
    spk_store_le64(writer->at, word);
    writer->at += filled / 8;
    writer->pending = word >> (filled & ~7U);
    writer->fill = filled % 8;
}

/* The low `width` bits of `bits`, up to 64. */
static inline void spk_put_wide(spk_bit_writer *writer, uint64_t bits, unsigned width) {
    unsigned low = SPK_MIN(width, 32);
    spk_put(writer, bits & spk_mask(low), low);
    spk_put(writer, bits >> low & spk_mask(width - low), width - low);
}

/* A number is an Exp-Golomb code: L ones, a zero, and the number less 2^L - 1 in L bits. So 0 is
 * the bit 0, and a word of zeros reads as zeros whatever its fields are. */
SPK_INLINE unsigned spk_number_length(uint64_t number) {
    return number == UINT64_MAX ? 64 : spk_highest_bit(number + 1);
}

SPK_INLINE unsigned spk_number_bits(uint64_t number) {
    return 2 * spk_number_length(number) + 1;
}

/* The code of a number below 2^27, as one field of spk_number_bits. */
SPK_INLINE uint64_t spk_number_code(uint64_t number) {
    unsigned length = spk_number_length(number);
    return spk_mask(length) | (number - spk_mask(length)) << (length + 1);
}

spk_bit_writer spk_put_long_number(spk_bit_writer writer, uint64_t number);

SPK_INLINE void spk_put_number(spk_bit_writer *writer, uint64_t number) {
    unsigned length = spk_number_length(number);
    if (SPK_LIKELY(2 * length < SPK_PUT_BITS)) {
        spk_put(writer, spk_number_code(number), 2 * length + 1);
        return;
    }
    *writer = spk_put_long_number(*writer, number);
}

/* For numbers that are seldom below 2^order: the high part as a number, then the low bits. */
SPK_INLINE void spk_put_scaled(spk_bit_writer *writer, uint64_t number, unsigned order) {
    spk_put_number(writer, number >> order);
    spk_put(writer, number & spk_mask(order), order);
}

/* Appends all the bits of another stream. */
static inline void spk_put_stream(spk_bit_writer *writer, const spk_stream *source) {
    for (uint64_t done = 0; done < source->bit_count; done += SPK_PUT_BITS) {
        unsigned width = (unsigned)SPK_MIN(source->bit_count - done, SPK_PUT_BITS);
        spk_put(writer, spk_load_le64(source->bytes + done / 8) & spk_mask(width), width);
    }
}

#endif
