#include "io/md5.h"

#include "io/binary.h"

#include <md5.h>

uint64_t spk_md5_u64(const void *data, size_t size) {
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, data, size);
    MD5Final(digest, &context);
    spk_byte_reader reader = spk_byte_reader_of((spk_bytes){digest, sizeof digest});
    return spk_take_le(&reader, sizeof(uint64_t));
}
