/* The bytes of an archive, as docs/text-and-archive.md describes them.
 *
 *     header | facts, blob of unit 0 | ... | texts | methods | index | trailer
 *
 * Each part between the header and the index is a record: some bytes, and then their checksum. */
#ifndef SPKI_ARCHIVE_LAYOUT_H
#define SPKI_ARCHIVE_LAYOUT_H

#include "base/byte_order.h"

#include <scopepack/archive.h>
#include <zlib.h>

#define ARCHIVE_MAGIC "\x89SPK\r\n\x1A\n"
#define ARCHIVE_END_MARK "KPS."

enum { ARCHIVE_VERSION = 2 };

/* A unit's facts start with these bits. Its unload time comes late, so that is in the index. */
enum {
    FACTS_PRESENT = SPK_HAS_NAME | SPK_HAS_NATIVE_SIZE | SPK_HAS_CODE_ADDRESS | SPK_HAS_LOAD_TIME,
    FACTS_IS_STUB = 16
};

/* A method's record starts with these bits. */
enum { METHOD_HAS_NAME = 1, METHOD_HAS_SOURCE = 2 };

/* Little-endian, and made of bytes, so that structs of them need no padding and no alignment. */
typedef struct le32 {
    uint8_t bytes[4];
} le32;

typedef struct le64 {
    uint8_t bytes[8];
} le64;

typedef struct archive_header {
    char magic[8];
    le32 version;
    le32 checksum; /* of the fields above */
} archive_header;

typedef struct archive_trailer {
    le64 index_size; /* in bytes; in version 1, in entries */
    char end_mark[4];
    le32 checksum; /* of the index and the fields above */
} archive_trailer;

/* Version 1 has an entry for each unit, whose names lie before its blob. */
typedef struct version_1_entry {
    le64 offset;
    le32 names_size, names_checksum;
    le32 blob_size, blob_checksum;
    le32 present, reserved;
    le64 native_size, code_address, load_time, unload_time;
} version_1_entry;

_Static_assert(sizeof(version_1_entry) == 64 && _Alignof(version_1_entry) == 1, "as it is stored");

static inline le32 to_le32(uint32_t number) {
    le32 field;
    spki_store_le(field.bytes, sizeof field, number);
    return field;
}

static inline uint32_t from_le32(le32 field) {
    return spki_load_le32(field.bytes);
}

static inline le64 to_le64(uint64_t number) {
    le64 field;
    spki_store_le64(field.bytes, number);
    return field;
}

static inline uint64_t from_le64(le64 field) {
    return spki_load_le64(field.bytes);
}

/* CRC-32. `so_far` starts at 0. */
static inline uint32_t checksum(uint32_t so_far, const void *data, size_t size) {
    return size > 0 ? (uint32_t)crc32_z(so_far, data, size) : so_far;
}

#endif
