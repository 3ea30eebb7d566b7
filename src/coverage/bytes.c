#include "coverage/bytes.h"

#include <md5.h>
#include <string.h>

uint64_t spk_coverage_md5(const void *data, size_t size) {
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5_CTX context;
    MD5Init(&context);
    MD5Update(&context, data, size);
    MD5Final(digest, &context);
    return spk_decode_fixed(&(spk_decoder){.at = digest, .left = sizeof digest}, 8);
}

/* ---- Writing ---- */

void spk_encode_bytes(spk_encoder *out, const void *data, size_t size) {
    if (out->out_of_memory || !SPK_RESERVE(out->allocator, out->bytes, out->bytes.count + size)) {
        out->out_of_memory = true;
    } else if (size) {
        memcpy(out->bytes.items + out->bytes.count, data, size);
        out->bytes.count += size;
    }
}

void spk_encode_patch(spk_encoder *out, size_t offset, uint64_t value, size_t width) {
    for (size_t i = 0; i < width && !out->out_of_memory; i++) {
        out->bytes.items[offset + i] = (uint8_t)(value >> 8 * i);
    }
}

void spk_encode_fixed(spk_encoder *out, uint64_t value, size_t width) {
    size_t offset = out->bytes.count;
    spk_encode_bytes(out, &value, width);
    spk_encode_patch(out, offset, value, width);
}

void spk_encode_uleb(spk_encoder *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) {
        spk_encode_fixed(out, value | 0x80, 1);
    }
    spk_encode_fixed(out, value, 1);
}

void spk_encode_padding(spk_encoder *out) {
    spk_encode_fixed(out, 0, -out->bytes.count % 8);
}

void spk_encode_part(spk_encoder *out, spk_encoder *part) {
    out->out_of_memory |= part->out_of_memory;
    spk_encode_bytes(out, part->bytes.items, part->bytes.count);
    spk_encoder_release(part);
}

void spk_encoder_release(spk_encoder *out) {
    SPK_RELEASE_ARRAY(out->allocator, out->bytes);
    *out = (spk_encoder){.allocator = out->allocator};
}

/* ---- Reading ---- */

static uint32_t fail_decoding(spk_decoder *in) {
    in->failed = true;
    in->left = 0;
    return 0;
}

spk_decoder spk_decode_part(spk_decoder *in, uint64_t size) {
    if (size > in->left) {
        fail_decoding(in);
        return *in;
    }
    spk_decoder part = *in;
    part.left = (size_t)size;
    if (size) {
        in->at += size;
        in->left -= part.left;
    }
    return part;
}

uint64_t spk_decode_fixed(spk_decoder *in, size_t width) {
    spk_decoder field = spk_decode_part(in, width);
    uint64_t value = 0;
    for (size_t i = 0; i < field.left; i++) {
        value = value << 8 | field.at[in->big_endian ? i : width - 1 - i];
    }
    return value;
}

uint64_t spk_decode_uleb(spk_decoder *in) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = spk_decode_fixed(in, 1);
        if (in->failed || (shift == 63 && byte > 1)) {
            break;
        }
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80) {
            return value;
        }
    }
    return fail_decoding(in);
}

uint32_t spk_decode_uleb32(spk_decoder *in) {
    uint64_t value = spk_decode_uleb(in);
    return value <= UINT32_MAX ? (uint32_t)value : fail_decoding(in);
}

size_t spk_decode_count(spk_decoder *in) {
    uint64_t count = spk_decode_uleb(in);
    return count <= in->left ? (size_t)count : fail_decoding(in);
}
