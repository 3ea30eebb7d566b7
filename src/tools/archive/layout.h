/* The bytes of an archive, as docs/text-and-archive.md describes them. Numbers are little-endian.
 *
 *     header | names, blob of unit 0 | names, blob of unit 1 | ... | index | trailer */
#ifndef SPKI_ARCHIVE_LAYOUT_H
#define SPKI_ARCHIVE_LAYOUT_H

#include "base/byte_order.h"

#include <scopepack/archive.h>
#include <zlib.h>

#define ARCHIVE_MAGIC "\x89SPK\r\n\x1A\n"
#define ARCHIVE_END_MARK "KPS."

enum { ARCHIVE_VERSION = 1 };

/* Made of bytes, so that the structs below have no padding and need no alignment. */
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
