/* The one parser of unsigned numbers in text. Unlike strtoull it takes no sign and no blanks, does
 * not depend on the locale, and is fast enough for millions of lines. */
#ifndef SPKI_COMMON_NUMBERS_H
#define SPKI_COMMON_NUMBERS_H

#include "base/compiler.h"

#include <scopepack/base.h>

static inline bool spki_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* 0 to 15 for a hex digit of either case, and 16 for any other character. */
static inline unsigned spki_digit_value(char c) {
    unsigned letter = (unsigned)(c | ' ') - 'a';
    return spki_is_digit(c) ? (unsigned)(c - '0') : letter < 6 ? letter + 10 : 16;
}

/* Steps over digits, which some other character must follow. False if there are none, or their
 * number is above `largest`; `*at` is then anywhere among them. */
SPKI_INLINE bool spki_scan_digits(const char **at, unsigned base, uint64_t largest,
                                  uint64_t *number) {
    const uint64_t last_safe = UINT64_MAX / base;
    const char *cursor = *at;
    uint64_t sum = 0;
    for (;; cursor++) {
        unsigned digit = base == 10 ? (unsigned)(*cursor - '0') : spki_digit_value(*cursor);
        if (digit >= base) {
            break;
        }
        if (sum >= last_safe && (sum > last_safe || digit > UINT64_MAX % base)) {
            return false;
        }
        sum = sum * base + digit;
    }
    bool found = cursor != *at && sum <= largest;
    *at = cursor;
    *number = sum;
    return found;
}

static inline bool spki_scan_decimal(const char **at, uint64_t largest, uint64_t *number) {
    return spki_scan_digits(at, 10, largest, number);
}

static inline bool spki_scan_hex(const char **at, uint64_t largest, uint64_t *number) {
    return spki_scan_digits(at, 16, largest, number);
}

/* Steps over "0x" or "0X", and tells whether it was there. */
static inline bool spki_skip_hex_prefix(const char **at) {
    bool found = (*at)[0] == '0' && ((*at)[1] == 'x' || (*at)[1] == 'X');
    *at += found ? 2 : 0;
    return found;
}

/* A decimal number, or a hex one after "0x". */
static inline bool spki_scan_number(const char **at, uint64_t largest, uint64_t *number) {
    return spki_skip_hex_prefix(at) ? spki_scan_hex(at, largest, number)
                                    : spki_scan_decimal(at, largest, number);
}

#endif
