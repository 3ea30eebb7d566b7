/* Integers in memory, at any alignment: in a stated byte order, or in the processor's own. */
#ifndef SPKI_BASE_BYTE_ORDER_H
#define SPKI_BASE_BYTE_ORDER_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Compilers fold the probe away. */
SPKI_INLINE bool spki_native_is_big_endian(void) {
    const uint16_t probe = 1;
    return *(const uint8_t *)&probe == 0;
}

/* ---- A stated order. A width is 0 to 8 bytes. ---- */

static inline uint64_t spki_load_ordered(const void *source, size_t width, bool big_endian) {
    const uint8_t *bytes = source;
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++) {
        number = number << 8 | bytes[big_endian ? i : width - 1 - i];
    }
    return number;
}

static inline uint64_t spki_load_le(const void *source, size_t width) {
    return spki_load_ordered(source, width, false);
}

static inline void spki_store_le(void *destination, size_t width, uint64_t number) {
    for (size_t i = 0; i < width; i++) {
        ((uint8_t *)destination)[i] = (uint8_t)(number >> 8 * i);
    }
}

SPKI_INLINE uint64_t spki_little_endian(uint64_t word) {
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    return __builtin_bswap64(word);
#else
    return word;
#endif
}

/* The widths that hot paths use are one instruction on a little-endian processor. */
SPKI_INLINE uint32_t spki_load_le32(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return spki_native_is_big_endian() ? (uint32_t)spki_load_le(bytes, sizeof word) : word;
}

SPKI_INLINE uint64_t spki_load_le64(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return spki_little_endian(word);
}

SPKI_INLINE void spki_store_le64(uint8_t *bytes, uint64_t word) {
    word = spki_little_endian(word);
    memcpy(bytes, &word, sizeof word);
}

/* ---- The processor's order, as compiled code leaves its values. ---- */

/* Where the `width` least significant of `size` bytes start. */
static inline size_t spki_native_low_part(size_t size, size_t width) {
    return spki_native_is_big_endian() ? size - width : 0;
}

/* Where the byte of a given significance is, 0 being the least. */
static inline size_t spki_native_byte(size_t size, size_t significance) {
    return spki_native_is_big_endian() ? size - 1 - significance : significance;
}

/* `width` is 1 to 8. */
static inline uint64_t spki_native_load(const void *source, size_t width) {
    uint64_t bits = 0;
    if (width == sizeof bits) {
        memcpy(&bits, source, sizeof bits);
    } else if (width == sizeof(uint32_t)) {
        uint32_t half;
        memcpy(&half, source, sizeof half);
        bits = half;
    } else {
        memcpy((uint8_t *)&bits + spki_native_low_part(sizeof bits, width), source, width);
    }
    return bits;
}

static inline void spki_native_store(void *destination, size_t width, uint64_t bits) {
    memcpy(destination, (const uint8_t *)&bits + spki_native_low_part(sizeof bits, width), width);
}

#endif
