#include "common/key_map.h"
#include "support/support.h"

#include <criterion/criterion.h>

Test(key_map, dropping_the_last_key_hides_no_other) {
    enum { KEYS = 300 };
    test_heap heap = {0};
    spk_allocator allocator = test_allocator(&heap);
    spki_key_map map = {0};
    size_t index;
    for (size_t i = 0; i < KEYS; i++) {
        cr_assert(spki_key_map_put(&allocator, &map, ~(uint64_t)i, 0));
        spki_key_map_drop_last(&map, ~(uint64_t)i);
        cr_assert(spki_key_map_put(&allocator, &map, i, 2 * i));
    }
    cr_assert_eq(map.count, KEYS);
    for (size_t i = 0; i < KEYS; i++) {
        cr_assert(spki_key_map_find(&map, i, &index) && index == 2 * i);
        cr_assert_not(spki_key_map_find(&map, ~(uint64_t)i, &index));
    }
    spki_key_map_release(&allocator, &map);
    cr_assert_eq(heap.live_bytes, 0);
}
