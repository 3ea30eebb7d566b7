#include "stream/bit_reader.h"

SPKI_NOINLINE uint32_t spki_get(spki_bit_reader *reader, unsigned width) {
    uint32_t field = spki_field(reader->span, reader->at, width);
    reader->at += width;
    return field;
}

uint64_t spki_get_wide(spki_bit_reader *reader, unsigned width) {
    unsigned low_width = SPKI_MIN(width, 32);
    uint64_t low = spki_get(reader, low_width);
    return low | (uint64_t)spki_get(reader, width - low_width) << low_width;
}

/* A code that is too long for one load, or a number that is too large. */
static SPKI_COLD SPKI_NOINLINE uint64_t get_any_number(spki_bit_reader *reader, uint64_t most) {
    uint64_t least = 0;
    unsigned length = 0;
    for (; length <= 64 && spki_get(reader, 1); length++) {
        least = least * 2 + 1;
    }
    uint64_t rest = spki_get_wide(reader, SPKI_MIN(length, 64));
    if (length > 64 || least > most || rest > most - least) {
        reader->overflowed = true;
        return 0;
    }
    return least + rest;
}

static SPKI_COLD SPKI_NOINLINE uint32_t get_any_scaled(spki_bit_reader *reader, unsigned order) {
    uint32_t high = (uint32_t)get_any_number(reader, UINT32_MAX >> order);
    return high << order | spki_get(reader, order);
}

uint64_t spki_get_number64(spki_bit_reader *reader, uint64_t most) {
    uint64_t word = spki_load(reader->span, reader->at);
    unsigned length = spki_code_length(word);
    uint64_t number = spki_coded_number(word, length);
    if (!SPKI_FOR_SPEED || SPKI_UNLIKELY(2 * length >= SPKI_LOAD_BITS || number > most)) {
        return get_any_number(reader, most);
    }
    reader->at += 2 * length + 1;
    return number;
}

uint32_t spki_get_scaled(spki_bit_reader *reader, unsigned order) {
    uint64_t word = spki_load(reader->span, reader->at);
    unsigned length = spki_code_length(word);
    unsigned bits = 2 * length + 1;
    if (!SPKI_FOR_SPEED || SPKI_UNLIKELY(bits + order > 32)) {
        return get_any_scaled(reader, order);
    }
    reader->at += bits + order;
    return (uint32_t)(spki_coded_number(word, length) << order | (word >> bits & spki_mask(order)));
}
