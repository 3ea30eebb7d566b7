/* A bit-packed stream for sparse data, in which a zero integer takes one bit. The recorder writes
 * its groups through it, and it can be used alone.
 *
 * A group is a run of whole bytes. To share equal groups: start one, write it, finish it, look its
 * bytes up among the earlier ones, and on a hit roll back and use the earlier offset. */
#ifndef SCOPEPACK_STREAM_H
#define SCOPEPACK_STREAM_H

#include <scopepack/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Writing ---- */

/* The first error latches: later writes change nothing until a reset. */
typedef struct spk_stream spk_stream;

/* Returns null when out of memory. Only spk_stream_destroy accepts a null stream. */
SPK_API spk_stream *spk_stream_create(const spk_allocator *allocator);
SPK_API void spk_stream_destroy(spk_stream *stream);

/* Forgets the data and any error, and keeps the memory. */
SPK_API void spk_stream_reset(spk_stream *stream);
SPK_API spk_status spk_stream_status(const spk_stream *stream);

SPK_API void spk_stream_write_bool(spk_stream *stream, bool value);
/* The low `width` bits of `bits`, for a width of 0 to 64. */
SPK_API void spk_stream_write_bits(spk_stream *stream, uint64_t bits, unsigned width);
SPK_API void spk_stream_write_u32(spk_stream *stream, uint32_t value);
SPK_API void spk_stream_write_i32(spk_stream *stream, int32_t value);
SPK_API void spk_stream_write_u64(spk_stream *stream, uint64_t value);
SPK_API void spk_stream_write_i64(spk_stream *stream, int64_t value);
/* +0.0 takes one bit, and round numbers take few. Every bit pattern is kept, except that 32-bit x86
 * may quiet a signalling NaN as it passes one; spk_stream_write_bits is exact there too. */
SPK_API void spk_stream_write_float(spk_stream *stream, float value);
SPK_API void spk_stream_write_double(spk_stream *stream, double value);

/* Each completes the current byte with zero bits, so that equal groups are equal bytes, and returns
 * the byte offset where the group begins or ends. */
SPK_API size_t spk_stream_start_group(spk_stream *stream);
SPK_API size_t spk_stream_finish_group(spk_stream *stream);

/* Discards all from byte `offset` on, as if it had never been written. An offset past
 * spk_stream_data_size is SPK_ERROR_MISUSE. */
SPK_API void spk_stream_roll_back(spk_stream *stream, size_t offset);

/* These change nothing. A partly filled byte counts, and its unused bits are zero. The pointer is
 * valid until the next write, and may be null when the stream is empty. */
SPK_API size_t spk_stream_data_size(const spk_stream *stream);
SPK_API bool spk_stream_is_empty(const spk_stream *stream);
SPK_API const uint8_t *spk_stream_data(const spk_stream *stream);

/* ---- Reading ---- */

/* Owns nothing and may be copied. It never reads outside its bytes. An overrun, or an integer too
 * large for the type asked for, latches SPK_ERROR_BAD_INPUT; that read and all later ones
 * give 0. */
typedef struct spk_read_stream {
    uint64_t opaque[6];
} spk_read_stream;

/* Starts at byte `offset` of `data`, which is usually where a group begins. */
SPK_API void spk_read_stream_open(spk_read_stream *stream, const void *data, size_t size,
                                  size_t offset);
SPK_API spk_status spk_read_stream_status(const spk_read_stream *stream);

/* Skips the padding of the current byte, and returns the offset of the next group. */
SPK_API size_t spk_read_stream_next_group(spk_read_stream *stream);

SPK_API bool spk_read_stream_bool(spk_read_stream *stream);
SPK_API uint64_t spk_read_stream_bits(spk_read_stream *stream, unsigned width);
SPK_API uint32_t spk_read_stream_u32(spk_read_stream *stream);
SPK_API int32_t spk_read_stream_i32(spk_read_stream *stream);
SPK_API uint64_t spk_read_stream_u64(spk_read_stream *stream);
SPK_API int64_t spk_read_stream_i64(spk_read_stream *stream);
SPK_API float spk_read_stream_float(spk_read_stream *stream);
SPK_API double spk_read_stream_double(spk_read_stream *stream);

#ifdef __cplusplus
}
#endif
#endif
