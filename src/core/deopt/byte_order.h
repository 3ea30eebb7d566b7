/* Integers of any width in the processor's own byte order, as compiled code leaves them. */
#ifndef SPKI_DEOPT_BYTE_ORDER_H
#define SPKI_DEOPT_BYTE_ORDER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Where the `width` least significant of `size` bytes start. Compilers fold the probe away. */
static inline size_t spki_native_low_part(size_t size, size_t width) {
    const uint16_t probe = 1;
    return *(const uint8_t *)&probe ? 0 : size - width;
}

/* Where the byte of a given significance is, 0 being the least. */
static inline size_t spki_native_byte(size_t size, size_t significance) {
    return spki_native_low_part(2, 1) ? size - 1 - significance : significance;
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
