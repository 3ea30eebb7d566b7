#include "io/printer.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define TEXT(literal) ((spk_bytes){literal, sizeof(literal) - 1})

static void expect_printed(void (*print)(spki_printer *, spk_bytes), spk_bytes text,
                           const char *wanted) {
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    spki_printer printer;
    spki_printer_start(&printer, &writer);
    print(&printer, text);
    cr_assert_eq(spki_printer_flush(&printer, NULL), SPK_OK);
    cr_assert_str_eq(output.data, wanted);
    free(output.data);
}

Test(printer, a_json_string_holds_any_bytes) {
    expect_printed(spki_print_json_string, TEXT("a\"\\\0\n\xCE\xBB\xF0\x9F\x98\x80"),
                   "\"a\\\"\\\\\\u0000\\u000a\xCE\xBB\xF0\x9F\x98\x80\"");
    /* Overlong, a surrogate, and cut short. */
    expect_printed(spki_print_json_string, TEXT("\xC0\x80|\xED\xA0\x80|\xE2\x82"),
                   "\"\\ufffd\\ufffd|\\ufffd\\ufffd\\ufffd|\\ufffd\\ufffd\"");
}

Test(printer, a_name_cannot_drive_a_terminal) {
    // NOLINTNEXTLINE(misc-misleading-bidirectional): that is the input
    expect_printed(spki_print_escaped, TEXT("\x1B[2J\r\x7F\xC2\x9B\x9B\xE2\x80\xAE\xCE\xBB"),
                   "\\x1b[2J\\x0d\\x7f\\u009b\\x9b\\u202e\xCE\xBB");
}

Test(printer, no_mark_of_direction_gets_through_but_letters_and_joiners_do) {
    expect_printed(spki_print_escaped, TEXT("\xD8\x9C\xE2\x80\x8E\xE2\x80\x8F\xE2\x81\xAF"),
                   "\\u061c\\u200e\\u200f\\u206f");
    expect_printed(spki_print_json_string, TEXT("\xD8\x9C\xE2\x80\x8F"), "\"\\u061c\\u200f\"");
    expect_printed(spki_print_escaped, TEXT("\xD8\xA7\xE2\x80\x8D\xE2\x81\xB0"),
                   "\xD8\xA7\xE2\x80\x8D\xE2\x81\xB0");
}

Test(printer, keeps_order_across_pieces_larger_than_its_buffer) {
    static char large[40000];
    memset(large, 'x', sizeof large);
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    spki_printer printer;
    spki_printer_start(&printer, &writer);
    spki_print_signed(&printer, INT64_MIN);
    spki_print_bytes(&printer, large, sizeof large);
    spki_print_unsigned(&printer, UINT64_MAX);
    cr_assert_eq(spki_printer_flush(&printer, NULL), SPK_OK);
    cr_assert_arr_eq(output.data, "-9223372036854775808x", 21);
    cr_assert_str_eq(output.data + 19 + sizeof large, "x18446744073709551615");
    free(output.data);
}
