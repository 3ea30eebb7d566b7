/* The bytes of an archive, as docs/text-and-archive.md describes them. Numbers are little-endian.
 *
 *     header | names, blob of unit 0 | names, blob of unit 1 | ... | index | trailer */
#ifndef SPKI_ARCHIVE_LAYOUT_H
#define SPKI_ARCHIVE_LAYOUT_H

#include <scopepack/archive.h>
#include <zlib.h>

#define ARCHIVE_MAGIC "\x89SPK\r\n\x1A\n"
#define ARCHIVE_END_MARK "KPS."

enum {
    ARCHIVE_VERSION = 1,
    KNOWN_FIELDS = SPK_HAS_NAME | SPK_HAS_NATIVE_SIZE | SPK_HAS_CODE_ADDRESS | SPK_HAS_LOAD_TIME |
                   SPK_HAS_UNLOAD_TIME
};

/* Made of bytes, so that the structs below have no padding and need no alignment. */
typedef struct le32 {
    uint8_t bytes[4];
} le32;

typedef struct le64 {
    le32 low, high;
} le64;

typedef struct archive_header {
    char magic[8];
    le32 version;
    le32 checksum; /* of the fields above */
} archive_header;

/* A unit's names are a name_header that holds the number of methods, and the unit's name; then, by
 * rising id, a name_header that holds the id, and the method's name. */
typedef struct name_header {
    le32 number;
    le32 size;
} name_header;

typedef struct index_entry {
    le64 offset;
    le32 names_size, names_checksum;
    le32 blob_size, blob_checksum;
    le32 present, reserved;
    le64 native_size, code_address, load_time, unload_time;
} index_entry;

typedef struct archive_trailer {
    le64 unit_count;
    char end_mark[4];
    le32 checksum; /* of the index and the fields above */
} archive_trailer;

_Static_assert(sizeof(index_entry) == 64 && _Alignof(index_entry) == 1, "the stored layout");

static inline le32 to_le32(uint32_t n) {
    return (le32){{(uint8_t)n, (uint8_t)(n >> 8), (uint8_t)(n >> 16), (uint8_t)(n >> 24)}};
}

static inline uint32_t from_le32(le32 n) {
    return (uint32_t)n.bytes[0] | (uint32_t)n.bytes[1] << 8 | (uint32_t)n.bytes[2] << 16 |
           (uint32_t)n.bytes[3] << 24;
}

static inline le64 to_le64(uint64_t n) {
    return (le64){to_le32((uint32_t)n), to_le32((uint32_t)(n >> 32))};
}

static inline uint64_t from_le64(le64 n) {
    return (uint64_t)from_le32(n.high) << 32 | from_le32(n.low);
}

/* CRC-32. `so_far` starts at 0. */
static inline uint32_t checksum(uint32_t so_far, const void *data, size_t size) {
    return size > 0 ? (uint32_t)crc32_z(so_far, data, size) : so_far;
}

#endif
