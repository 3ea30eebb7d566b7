/* What LLVM's binary formats are made of: ULEB128, little-endian integers and zlib streams. */
#ifndef SPK_IO_BINARY_H
#define SPK_IO_BINARY_H

#include "base/memory.h"

/* A read past the end, or a number past 64 bits, sets `failed`. All later reads give zero. */
typedef struct spk_byte_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
} spk_byte_reader;

static inline spk_byte_reader spk_byte_reader_of(spk_bytes bytes) {
    return (spk_byte_reader){bytes.data, bytes.size, false};
}

spk_bytes spk_take_bytes(spk_byte_reader *reader, uint64_t size);
uint64_t spk_take_le(spk_byte_reader *reader, size_t size); /* up to 8 bytes */
uint64_t spk_take_uleb(spk_byte_reader *reader);

/* Bytes that grow in memory. Start from zeros and an allocator. Running out of memory latches. */
typedef struct spk_byte_builder {
    const spk_allocator *allocator;
    SPK_ARRAY(uint8_t) bytes;
    bool failed;
} spk_byte_builder;

void spk_put_bytes(spk_byte_builder *builder, const void *data, size_t size);
void spk_put_le(spk_byte_builder *builder, uint64_t number, size_t size); /* up to 8 bytes */
void spk_put_uleb(spk_byte_builder *builder, uint64_t number);
void spk_byte_builder_release(spk_byte_builder *builder);

static inline spk_bytes spk_built_bytes(const spk_byte_builder *builder) {
    return (spk_bytes){builder->bytes.items, builder->bytes.count};
}

/* Replaces the builder's bytes. SPK_ERROR_BAD_INPUT unless the stream holds exactly `size` bytes.
 * zlib's own state comes from malloc. */
spk_status spk_inflate(spk_byte_builder *builder, spk_bytes compressed, uint64_t size);

#endif
