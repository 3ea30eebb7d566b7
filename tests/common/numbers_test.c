#include "common/numbers.h"

#include <criterion/criterion.h>

Test(numbers, reads_decimal_and_hex_up_to_64_bits) {
    static const struct {
        const char *text, *rest;
        uint64_t number;
    } cases[] = {{"0", "", 0},
                 {"010", "", 10},
                 {"12ab", "ab", 12},
                 {"0XaF:", ":", 0xaf},
                 {"0x1g", "g", 1},
                 {"0x9@", "@", 9},
                 {"18446744073709551615 ", " ", UINT64_MAX},
                 {"0x0ffffffffffffffff", "", UINT64_MAX}};
    for (size_t i = 0; i < SPKI_COUNT_OF(cases); i++) {
        const char *at = cases[i].text;
        uint64_t number = 0;
        cr_assert(spki_scan_number(&at, UINT64_MAX, &number), "%s", cases[i].text);
        cr_assert(number == cases[i].number, "%s", cases[i].text);
        cr_assert_str_eq(at, cases[i].rest);
    }
}

Test(numbers, refuses_signs_blanks_and_overflow) {
    static const char *const texts[] = {"",
                                        "-1",
                                        "+1",
                                        " 1",
                                        "a",
                                        "\xB1",
                                        "0x",
                                        "0x-1",
                                        "18446744073709551616",
                                        "18446744073709551620",
                                        "0x10000000000000000"};
    for (size_t i = 0; i < SPKI_COUNT_OF(texts); i++) {
        const char *at = texts[i];
        uint64_t number;
        cr_assert_not(spki_scan_number(&at, UINT64_MAX, &number), "%s", texts[i]);
    }
}

Test(numbers, accepts_the_largest_and_no_more) {
    const char *largest = "255", *above = "0x100";
    uint64_t number;
    cr_assert(spki_scan_number(&largest, 255, &number));
    cr_assert_not(spki_scan_number(&above, 255, &number));
}
