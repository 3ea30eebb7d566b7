#include "stream/bit_reader.h"

uint64_t spk_get_wide(spk_bit_reader *reader, unsigned width) {
    unsigned low_width = SPK_MIN(width, 32);
    uint64_t low = spk_get(reader, low_width);
    return low | (uint64_t)spk_get(reader, width - low_width) << low_width;
}

/* A code too long for one load. */
static uint64_t get_long_number(spk_bit_reader *reader) {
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

uint64_t spk_get_number64(spk_bit_reader *reader, uint64_t most) {
    uint64_t word = spk_load(reader->span, reader->at);
    unsigned length = spk_lowest_bit(~word | (uint64_t)1 << 32);
    uint64_t number;
    if (SPK_LIKELY(2 * length < SPK_LOAD_BITS)) {
        number = spk_mask(length) + (word >> (length + 1) & spk_mask(length));
        reader->at += 2 * length + 1;
    } else {
        number = get_long_number(reader);
    }
    if (number > most) {
        reader->overflowed = true;
        return 0;
    }
    return number;
}

uint32_t spk_get_scaled(spk_bit_reader *reader, unsigned order) {
    uint32_t high = (uint32_t)spk_get_number64(reader, UINT32_MAX >> order);
    return high << order | spk_get(reader, order);
}
