/* The codes of "Bits". */
#include "format/plain_blob.h"

void plain_fail(plain_blob *blob, const char *rule) {
    blob->broken_rule = rule;
    longjmp(blob->give_up, 1);
}

uint32_t plain_width(uint64_t x) {
    uint32_t width = 0;
    for (; x != 0; x /= 2) {
        width++;
    }
    return width;
}

uint32_t plain_index_width(uint64_t count) {
    return count == 0 ? 0 : plain_width(count - 1);
}

int64_t plain_signed(uint64_t zigzagged) {
    int64_t half = (int64_t)(zigzagged / 2);
    return zigzagged % 2 ? -1 - half : half;
}

bool plain_bit(plain_cursor *in) {
    plain_require(in->blob, in->bit < in->blob->bit_count, "a field lies inside the blob");
    bool bit = in->blob->bytes[in->bit / 8] >> in->bit % 8 & 1;
    in->bit++;
    return bit;
}

static uint64_t long_field(plain_cursor *in, uint64_t width) {
    plain_require(in->blob, width < 64, "a field has under 64 bits");
    uint64_t value = 0;
    for (uint64_t i = 0; i < width; i++) {
        value |= (uint64_t)plain_bit(in) << i;
    }
    return value;
}

uint32_t plain_field(plain_cursor *in, uint32_t width) {
    plain_require(in->blob, width <= 32, "a width is at most 32");
    return (uint32_t)long_field(in, width);
}

uint64_t plain_number(plain_cursor *in) {
    uint32_t ones = 0;
    while (plain_bit(in)) {
        ones++;
    }
    uint64_t rest = long_field(in, ones);
    return ((uint64_t)1 << ones) - 1 + rest;
}

uint64_t plain_scaled(plain_cursor *in, uint32_t k) {
    uint64_t number = plain_number(in);
    uint64_t low_bits = plain_field(in, k);
    return (number << k) + low_bits;
}

uint64_t plain_sized(plain_cursor *in) {
    uint64_t width = plain_scaled(in, 4);
    if (width == 0) {
        return 0;
    }
    uint64_t below_the_highest = long_field(in, width - 1);
    return ((uint64_t)1 << (width - 1)) + below_the_highest;
}

uint32_t plain_width_code(plain_cursor *in) {
    static const uint32_t widths[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 20, 32};
    uint32_t width = widths[plain_field(in, 4)];
    plain_meet(in->blob, FORM_WIDTH_16, width == 16);
    plain_meet(in->blob, FORM_WIDTH_20, width == 20);
    plain_meet(in->blob, FORM_WIDTH_32, width == 32);
    return width;
}

void plain_padding(plain_cursor *in, uint64_t start) {
    while ((in->bit - start) % 8 != 0) {
        plain_require(in->blob, !plain_bit(in), "padding is zeros");
    }
}
