/* The integers of LLVM's coverage formats. A failure latches, so callers check once. */
#ifndef SPK_COVERAGE_BYTES_H
#define SPK_COVERAGE_BYTES_H

#include "base/memory.h"

/* The first 8 bytes of MD5, by which LLVM refers to a name or to a table of files. */
uint64_t spk_coverage_md5(const void *data, size_t size);

/* Writes little-endian. */
typedef struct spk_encoder {
    const spk_allocator *allocator;
    SPK_ARRAY(uint8_t) bytes;
    bool out_of_memory;
} spk_encoder;

void spk_encode_bytes(spk_encoder *out, const void *data, size_t size);
void spk_encode_fixed(spk_encoder *out, uint64_t value, size_t width);
void spk_encode_uleb(spk_encoder *out, uint64_t value);
void spk_encode_padding(spk_encoder *out); /* to a multiple of 8 */

/* Appends the bytes of `part`, or its failure, and releases it. */
void spk_encode_part(spk_encoder *out, spk_encoder *part);

/* Overwrites a field whose value was not known when it was written. */
void spk_encode_patch(spk_encoder *out, size_t offset, uint64_t value, size_t width);

void spk_encoder_release(spk_encoder *out);

/* After a failure it is empty, and every read gives 0. */
typedef struct spk_decoder {
    const uint8_t *at;
    size_t left;
    bool big_endian;
    bool failed;
} spk_decoder;

/* The next `size` bytes, as a decoder of their own. */
spk_decoder spk_decode_part(spk_decoder *in, uint64_t size);
uint64_t spk_decode_fixed(spk_decoder *in, size_t width);
uint64_t spk_decode_uleb(spk_decoder *in);
uint32_t spk_decode_uleb32(spk_decoder *in);

/* The number of items that follow, each of at least one byte. */
size_t spk_decode_count(spk_decoder *in);

#endif
