#include "io/md5.h"

#include "io/binary.h"

#include <md5.h>

uint64_t spki_md5_u64(const void *data, size_t size) {
    MD5_CTX context;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&context);
    MD5Update(&context, data, size);
    MD5Final(digest, &context);
    spki_byte_reader reader = spki_byte_reader_of((spk_bytes){digest, sizeof digest});
    return spki_take_le(&reader, sizeof(uint64_t));
}
