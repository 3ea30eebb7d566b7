/* The numbers of HotSpot's debug info, and a checked reader of its integers. docs/hotspot.md
 * describes the format. The importer, the agent and the benchmark's baseline share this file. */
#ifndef SPKI_HOTSPOT_FORMAT_H
#define SPKI_HOTSPOT_FORMAT_H

#include "base/byte_order.h"

#include <scopepack/hotspot.h>

/* What differs between the releases that we know. */
typedef struct spki_hotspot_dialect {
    uint8_t release;
    uint8_t bias; /* added to each byte of an integer */
    uint8_t map_header_size;
    bool objects_say_if_root;
} spki_hotspot_dialect;

#define SPKI_HOTSPOT_RELEASES "17, 21 and 25"

/* Null for any other release. */
static inline const spki_hotspot_dialect *spki_hotspot_find_dialect(long long release) {
    static const spki_hotspot_dialect dialects[] = {
        {17, 0, 4, false}, {21, 1, 12, false}, {25, 1, 12, true}};
    for (size_t i = 0; i < sizeof dialects / sizeof dialects[0]; i++) {
        if (dialects[i].release == release) {
            return &dialects[i];
        }
    }
    return NULL;
}

enum {
    HOTSPOT_ROW_SIZE = 16, /* pc, scope offset, object pool offset, flags */
    HOTSPOT_MAP_PAIR_SIZE = 8,
    HOTSPOT_MAPS_HEADER_SIZE = 8,
    HOTSPOT_SCOPES_FIRST_BYTE = 0xFF,
    HOTSPOT_SLOT_SIZE = 4,
    HOTSPOT_FIRST_LONG_BYTE = 192, /* a smaller byte ends an integer */
    HOTSPOT_INTEGER_BYTES = 5,
    HOTSPOT_TYPE_MASK = 15, /* of a location */
    HOTSPOT_IN_REGISTER = 16,
    HOTSPOT_PLACE_SHIFT = 5
};

enum hotspot_value_code {
    HOTSPOT_LOCATION,
    HOTSPOT_INT,
    HOTSPOT_LITERAL,
    HOTSPOT_LONG,
    HOTSPOT_DOUBLE,
    HOTSPOT_OBJECT,
    HOTSPOT_OBJECT_ID,
    HOTSPOT_BOX,
    HOTSPOT_MARKER,
    HOTSPOT_SELECT
};

enum hotspot_root_kind { HOTSPOT_REF, HOTSPOT_CREF, HOTSPOT_SAVED, HOTSPOT_DERIVED };

/* Our type for each of HotSpot's location types. Type 0 is a dead value. */
#define HOTSPOT_LOCATION_TYPES                                                                     \
    {                                                                                              \
        0, SPK_WORD, SPK_REF, SPK_I32, SPK_I64, SPK_F32, SPK_F64, SPK_HOTSPOT_VECTOR, SPK_ADDR,    \
            SPK_CREF                                                                               \
    }
#define HOTSPOT_ROOT_TYPES                                                                         \
    { SPK_REF, SPK_CREF, SPK_WORD, SPK_REF }

static inline uint32_t spki_hotspot_unzigzag(uint32_t bits) {
    return bits >> 1 ^ (0U - (bits & 1));
}

static inline uint32_t spki_hotspot_reverse_bits(uint32_t bits) {
    bits = (bits & 0x55555555U) << 1 | (bits >> 1 & 0x55555555U);
    bits = (bits & 0x33333333U) << 2 | (bits >> 2 & 0x33333333U);
    bits = (bits & 0x0F0F0F0FU) << 4 | (bits >> 4 & 0x0F0F0F0FU);
    return bits << 24 | (bits & 0xFF00) << 8 | (bits >> 8 & 0xFF00) | bits >> 24;
}

/* A place in a section. A fault latches, and every later read gives 0. */
typedef struct spki_hotspot_cursor {
    const uint8_t *bytes;
    size_t size;
    size_t at;
    unsigned bias;
    const char *fault;
} spki_hotspot_cursor;

static inline uint32_t spki_hotspot_fault(spki_hotspot_cursor *cursor, const char *fault) {
    if (!cursor->fault) {
        cursor->fault = fault;
    }
    return 0;
}

static inline uint32_t spki_hotspot_read_byte(spki_hotspot_cursor *cursor) {
    if (cursor->fault || cursor->at >= cursor->size) {
        return spki_hotspot_fault(cursor, "the data runs past the section's end");
    }
    return cursor->bytes[cursor->at++];
}

static inline uint32_t spki_hotspot_read_integer(spki_hotspot_cursor *cursor) {
    uint64_t sum = 0;
    for (unsigned i = 0; i < HOTSPOT_INTEGER_BYTES; i++) {
        uint32_t byte = spki_hotspot_read_byte(cursor);
        if (cursor->fault || byte < cursor->bias) {
            return spki_hotspot_fault(cursor, "an integer holds a zero byte");
        }
        sum += (uint64_t)(byte - cursor->bias) << 6 * i;
        if (byte < HOTSPOT_FIRST_LONG_BYTE) {
            break;
        }
    }
    return sum <= UINT32_MAX ? (uint32_t)sum
                             : spki_hotspot_fault(cursor, "an integer has more than 32 bits");
}

#endif
