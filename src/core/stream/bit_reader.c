#include "stream/bit_reader.h"

uint64_t spki_get_wide(spki_bit_reader *reader, unsigned width) {
    unsigned low_width = SPKI_MIN(width, 32);
    uint64_t low = spki_get(reader, low_width);
    return low | (uint64_t)spki_get(reader, width - low_width) << low_width;
}

uint64_t spki_get_long_number(spki_bit_reader *reader) {
    uint64_t least = 0;
    unsigned length = 0;
    for (; length <= 64 && spki_get(reader, 1); length++) {
        least = least * 2 + 1;
    }
    uint64_t rest = spki_get_wide(reader, SPKI_MIN(length, 64));
    if (length > 64 || rest > UINT64_MAX - least) {
        reader->overflowed = true;
        return 0;
    }
    return least + rest;
}
