/* What LLVM's binary formats are made of: ULEB128, little-endian integers and zlib streams. */
#ifndef SPKI_IO_BINARY_H
#define SPKI_IO_BINARY_H

#include "base/memory.h"

/* A read past the end, or a number past 64 bits, sets `failed`. All later reads give zero. */
typedef struct spki_byte_reader {
    const uint8_t *at;
    size_t left;
    bool failed;
} spki_byte_reader;

static inline spki_byte_reader spki_byte_reader_of(spk_bytes bytes) {
    return (spki_byte_reader){bytes.data, bytes.size, false};
}

spk_bytes spki_take_bytes(spki_byte_reader *reader, uint64_t size);
uint64_t spki_take_le(spki_byte_reader *reader, size_t size); /* up to 8 bytes */
uint64_t spki_take_uleb(spki_byte_reader *reader);

/* Bytes that grow in memory. Start from zeros and an allocator. Running out of memory latches. */
typedef struct spki_byte_builder {
    const spk_allocator *allocator;
    SPKI_ARRAY(uint8_t) bytes;
    bool failed;
} spki_byte_builder;

void spki_put_bytes(spki_byte_builder *builder, const void *data, size_t size);
void spki_put_le(spki_byte_builder *builder, uint64_t number, size_t size); /* up to 8 bytes */
void spki_put_uleb(spki_byte_builder *builder, uint64_t number);
void spki_byte_builder_release(spki_byte_builder *builder);

static inline spk_bytes spki_built_bytes(const spki_byte_builder *builder) {
    return (spk_bytes){builder->bytes.items, builder->bytes.count};
}

/* Replaces the builder's bytes. SPK_ERROR_BAD_INPUT unless all of `compressed` is one stream of
 * exactly `size` bytes. zlib's own state comes from malloc. */
spk_status spki_inflate(spki_byte_builder *builder, spk_bytes compressed, uint64_t size);

#endif
