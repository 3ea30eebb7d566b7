#include "io/binary.h"

#include "base/byte_order.h"

#include <string.h>
#include <zlib.h>

enum { MAX_ULEB_BYTES = 10, MAX_DEFLATE_RATIO = 1032 };

static void fail_reading(spki_byte_reader *reader) {
    reader->failed = true;
    reader->left = 0;
}

spk_bytes spki_take_bytes(spki_byte_reader *reader, uint64_t size) {
    if (size > reader->left) {
        fail_reading(reader);
    }
    if (reader->failed || size == 0) {
        return (spk_bytes){"", 0};
    }
    spk_bytes bytes = {reader->at, (size_t)size};
    reader->at += bytes.size;
    reader->left -= bytes.size;
    return bytes;
}

uint64_t spki_take_le(spki_byte_reader *reader, size_t size) {
    spk_bytes bytes = spki_take_bytes(reader, size);
    return spki_load_le(bytes.data, bytes.size);
}

uint64_t spki_take_uleb(spki_byte_reader *reader) {
    uint64_t number = 0;
    for (unsigned shift = 0; reader->left > 0; shift += 7) {
        uint8_t byte = *reader->at++;
        reader->left--;
        if (shift == 63 && byte > 1) {
            break;
        }
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            return number;
        }
    }
    fail_reading(reader);
    return 0;
}

void spki_put_bytes(spki_byte_builder *builder, const void *data, size_t size) {
    builder->failed = builder->failed || !SPKI_RESERVE(builder->allocator, builder->bytes,
                                                       builder->bytes.count + size);
    if (!builder->failed && size > 0) {
        memcpy(builder->bytes.items + builder->bytes.count, data, size);
        builder->bytes.count += size;
    }
}

void spki_put_le(spki_byte_builder *builder, uint64_t number, size_t size) {
    uint8_t bytes[sizeof number];
    spki_store_le64(bytes, number);
    spki_put_bytes(builder, bytes, size);
}

void spki_put_uleb(spki_byte_builder *builder, uint64_t number) {
    uint8_t bytes[MAX_ULEB_BYTES];
    size_t size = 0;
    for (; number >= 0x80; number >>= 7) {
        bytes[size++] = (uint8_t)(number | 0x80);
    }
    bytes[size++] = (uint8_t)number;
    spki_put_bytes(builder, bytes, size);
}

void spki_byte_builder_release(spki_byte_builder *builder) {
    SPKI_RELEASE_ARRAY(builder->allocator, builder->bytes);
}

spk_status spki_inflate(spki_byte_builder *builder, spk_bytes compressed, uint64_t size) {
    builder->bytes.count = 0;
    /* A few damaged bytes must not claim a huge block. */
    if (size / MAX_DEFLATE_RATIO > compressed.size || size >= SIZE_MAX) {
        return SPK_ERROR_BAD_INPUT;
    }
    if (!SPKI_RESERVE(builder->allocator, builder->bytes, (size_t)size + 1)) {
        return SPK_ERROR_MEMORY;
    }
    uLongf inflated = (uLongf)size + 1;
    uLong used = compressed.size;
    int code = uncompress2(builder->bytes.items, &inflated, compressed.data, &used);
    if (code != Z_OK || inflated != size || used != compressed.size) {
        return code == Z_MEM_ERROR ? SPK_ERROR_MEMORY : SPK_ERROR_BAD_INPUT;
    }
    builder->bytes.count = (size_t)size;
    return SPK_OK;
}
