#include "stream/bit_reader.h"

uint64_t spk_get_wide(spk_bit_reader *reader, unsigned width) {
    unsigned low_width = SPK_MIN(width, 32);
    uint64_t low = spk_get(reader, low_width);
    return low | (uint64_t)spk_get(reader, width - low_width) << low_width;
}

uint64_t spk_get_long_number(spk_bit_reader *reader) {
    uint64_t least = 0;
    unsigned length = 0;
    for (; length <= 64 && spk_get(reader, 1); length++) {
        least = least * 2 + 1;
    }
    uint64_t rest = spk_get_wide(reader, SPK_MIN(length, 64));
    if (length > 64 || rest > UINT64_MAX - least) {
        reader->overflowed = true;
        return 0;
    }
    return least + rest;
}
