/* Scanning a line of text that ends in a 0 byte. */
#ifndef SPKI_PROFILE_SCAN_H
#define SPKI_PROFILE_SCAN_H

#include <scopepack/base.h>
#include <string.h>

static inline bool spki_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool spki_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline const char *spki_skip_blanks(const char *at) {
    while (spki_is_blank(*at)) {
        at++;
    }
    return at;
}

static inline const char *spki_skip_digits(const char *at) {
    while (spki_is_digit(*at)) {
        at++;
    }
    return at;
}

static inline bool spki_ends_word(const char *at) {
    return *at == '\0' || spki_is_blank(*at);
}

/* Null, or why the bytes are no line of text. A file whose lines end in CR alone is one line. */
static inline const char *spki_line_fault(const char *text, size_t size) {
    const char *stop = spki_skip_blanks(strchrnul(text, '\r'));
    if (stop == text + size) {
        return NULL;
    }
    return *stop ? "lines must end in LF or CRLF, not in CR"
                 : "a 0 byte, so this is not UTF-8 text";
}

/* Steps over a decimal number. False if there is none, or it is above `largest`. Unlike strtoull
 * it takes no sign and no blanks, and is fast enough for millions of lines. */
static inline bool spki_scan_decimal(const char **at, uint64_t largest, uint64_t *number) {
    const char *cursor = *at;
    uint64_t sum = 0;
    for (; spki_is_digit(*cursor); cursor++) {
        uint64_t digit = (uint64_t)(*cursor - '0');
        if (sum >= UINT64_MAX / 10 && (sum > UINT64_MAX / 10 || digit > UINT64_MAX % 10)) {
            return false;
        }
        sum = sum * 10 + digit;
    }
    bool found = cursor != *at && sum <= largest;
    *at = cursor;
    *number = sum;
    return found;
}

/* A call target's name may hold colons and spaces. It ends at the first colon that a whole word of
 * digits follows. Null if there is none. */
static inline const char *spki_find_target_colon(const char *at) {
    for (; *at; at++) {
        if (*at == ':' && spki_is_digit(at[1]) && spki_ends_word(spki_skip_digits(at + 1))) {
            return at;
        }
    }
    return NULL;
}

#endif
