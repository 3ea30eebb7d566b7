/* What the coverage formats need beyond io/binary.h. */
#ifndef SPK_COVERAGE_BYTES_H
#define SPK_COVERAGE_BYTES_H

#include "io/binary.h"
#include "io/md5.h"

/* To a multiple of 8. */
static inline void spk_put_padding(spk_byte_builder *out) {
    spk_put_le(out, 0, -out->bytes.count % 8);
}

/* Appends the bytes of `part`, or its failure, and releases it. */
static inline void spk_put_part(spk_byte_builder *out, spk_byte_builder *part) {
    out->failed |= part->failed;
    spk_put_bytes(out, part->bytes.items, part->bytes.count);
    spk_byte_builder_release(part);
}

/* Overwrites a field whose value was not known when it was written. */
static inline void spk_patch_le(spk_byte_builder *out, size_t offset, uint64_t number,
                                size_t size) {
    for (size_t i = 0; i < size && !out->failed; i++) {
        out->bytes.items[offset + i] = (uint8_t)(number >> 8 * i);
    }
}

/* The next `size` bytes, as a reader of their own. */
static inline spk_byte_reader spk_take_part(spk_byte_reader *in, uint64_t size) {
    return spk_byte_reader_of(spk_take_bytes(in, size));
}

/* A larger number fails the reader. */
static inline uint32_t spk_take_uleb32(spk_byte_reader *in) {
    uint64_t number = spk_take_uleb(in);
    spk_take_bytes(in, number <= UINT32_MAX ? 0 : UINT64_MAX);
    return in->failed ? 0 : (uint32_t)number;
}

/* The number of items that follow, each of at least one byte. */
static inline size_t spk_take_count(spk_byte_reader *in) {
    uint32_t count = spk_take_uleb32(in);
    spk_take_bytes(in, count <= in->left ? 0 : UINT64_MAX);
    return in->failed ? 0 : count;
}

#endif
