#include "base/byte_order.h"

#include <criterion/criterion.h>

static const uint8_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 0x88};

Test(byte_order, loads_either_order_at_an_odd_address) {
    cr_assert(spki_load_le64(counting + 1) == UINT64_C(0x8807060504030201));
    cr_assert(spki_load_le32(counting + 5) == UINT32_C(0x88070605));
    cr_assert(spki_load_le(counting + 1, 3) == 0x030201);
    cr_assert(spki_load_le(counting + 1, 0) == 0);
    cr_assert(spki_load_ordered(counting + 1, 8, true) == UINT64_C(0x0102030405060788));
}

Test(byte_order, stores_only_its_width) {
    uint8_t bytes[sizeof counting] = {0};
    spki_store_le64(bytes + 1, UINT64_C(0x88070605ffffffff));
    spki_store_le(bytes + 1, 4, UINT64_C(0xeeeeeeee04030201));
    cr_assert(memcmp(bytes, counting, sizeof bytes) == 0);
}

Test(byte_order, the_native_order_is_the_one_that_the_probe_names) {
    for (size_t width = 1; width <= 8; width++) {
        cr_assert(spki_native_load(counting + 1, width) ==
                  spki_load_ordered(counting + 1, width, spki_native_is_big_endian()));
    }
}
