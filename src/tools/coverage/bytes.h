/* What the coverage formats need beyond io/binary.h. */
#ifndef SPKI_COVERAGE_BYTES_H
#define SPKI_COVERAGE_BYTES_H

#include "base/byte_order.h"
#include "io/binary.h"
#include "io/md5.h"

/* To a multiple of 8. */
static inline void spki_put_padding(spki_byte_builder *out) {
    spki_put_le(out, 0, -out->bytes.count % 8);
}

/* Appends the bytes of `part`, or its failure, and releases it. */
static inline void spki_put_part(spki_byte_builder *out, spki_byte_builder *part) {
    out->failed |= part->failed;
    spki_put_bytes(out, part->bytes.items, part->bytes.count);
    spki_byte_builder_release(part);
}

/* Overwrites a field whose value was not known when it was written. */
static inline void spki_patch_le(spki_byte_builder *out, size_t offset, uint64_t number,
                                 size_t size) {
    if (!out->failed) {
        spki_store_le(out->bytes.items + offset, size, number);
    }
}

/* The next `size` bytes, as a reader of their own. */
static inline spki_byte_reader spki_take_part(spki_byte_reader *in, uint64_t size) {
    return spki_byte_reader_of(spki_take_bytes(in, size));
}

/* A larger number fails the reader. */
static inline uint32_t spki_take_uleb32(spki_byte_reader *in) {
    uint64_t number = spki_take_uleb(in);
    spki_take_bytes(in, number <= UINT32_MAX ? 0 : UINT64_MAX);
    return in->failed ? 0 : (uint32_t)number;
}

/* The number of items that follow, each of at least one byte. */
static inline size_t spki_take_count(spki_byte_reader *in) {
    uint32_t count = spki_take_uleb32(in);
    spki_take_bytes(in, count <= in->left ? 0 : UINT64_MAX);
    return in->failed ? 0 : count;
}

#endif
