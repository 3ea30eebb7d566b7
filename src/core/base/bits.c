#include "base/bits.h"

#define MASKS_4(n) SPKI_MASK(n), SPKI_MASK((n) + 1), SPKI_MASK((n) + 2), SPKI_MASK((n) + 3)
#define MASKS_16(n) MASKS_4(n), MASKS_4((n) + 4), MASKS_4((n) + 8), MASKS_4((n) + 12)
const uint64_t spki_masks[64] = {MASKS_16(0), MASKS_16(16), MASKS_16(32), MASKS_16(48)};

#define ONES_2(n) (n), (n) + 1, (n) + 1, (n) + 2
#define ONES_4(n) ONES_2(n), ONES_2((n) + 1), ONES_2((n) + 1), ONES_2((n) + 2)
#define ONES_6(n) ONES_4(n), ONES_4((n) + 1), ONES_4((n) + 1), ONES_4((n) + 2)
const uint8_t spki_ones_in_byte[256] = {ONES_6(0), ONES_6(1), ONES_6(1), ONES_6(2)};
