#include "profile/perf_script.h"
#include "profile_support.h"

static spk_status print_sample(void *context, spki_perf_sample sample, spk_error *error) {
    (void)error;
    fprintf(context, "%jx", (uintmax_t)sample.address);
    if (sample.has_time) {
        fprintf(context, "@%ju", (uintmax_t)sample.time);
    }
    fputc(' ', context);
    return SPK_OK;
}

/* `wanted` lists ADDRESS[@TIME], then the line of any error. */
static void expect_samples(const char *text, const char *wanted) {
    char got[256] = "";
    FILE *list = fmemopen(got, sizeof got, "w");
    spk_input *input;
    spk_error error;
    cr_assert_eq(spk_input_open_memory(&input, text, strlen(text), NULL, NULL), SPK_OK);
    if (spki_read_perf_script(input, print_sample, list, &error) != SPK_OK) {
        fprintf(list, "line %ju", (uintmax_t)error.line);
    }
    fclose(list);
    spk_input_close(input);
    cr_expect_str_eq(got, wanted, "'%s' for:\n%s", got, text);
}

Test(perf_script, plain_addresses) {
    expect_samples("\xEF\xBB\xBF# pcs\r\n7f10\r\n\r\n0x7F20 \n\t1000\n\t2000\n    ffff add (a.so)",
                   "7f10 7f20 1000 2000 ffff ");
}

Test(perf_script, the_default_fields) {
    expect_samples(" C2 CompilerThre  71 [001]  2.000500:     250000 cpu-clock:pppH:      7f00ab "
                   "Foo::bar+0x1 (/lib/libjvm.so)\n"
                   "  dead beef 72  3.5:  1 cycles:u:  ffffffff81000000 [unknown] ([unknown])\n",
                   "7f00ab@2000500000 ffffffff81000000@3500000000 ");
}

Test(perf_script, chosen_fields) {
    expect_samples("  12.000000007:      401000\n", "401000@12000000007 ");
    expect_samples("  1.0:   401000 add\n  2.0:   250000   401000 add\n",
                   "401000@1000000000 401000@2000000000 ");
    expect_samples("   250000 cpu-clock:   401000\ncpu-clock:   402000\n", "401000 402000 ");
    expect_samples("java 7 1.0: PERF_RECORD_MMAP2 7/7: [0x1000(0x10) @ 0]: r-xp x\n", "");
}

Test(perf_script, a_call_chain_is_one_sample) {
    expect_samples(
        "java 7 1.0: 1 cpu-clock: \n\t            7f10 f (a)\n\t            7f20 g (a)\n\n"
        "java 7 2.0: 1 cpu-clock: \n\n"
        "java 7 3.0: 1 cpu-clock: \n\n\t            7f30\n\n\t            7f40\n",
        "7f10@1000000000 0@2000000000 7f30@3000000000 ");
    expect_samples("\n\t            7f10\n\t            7f20\n\n\n\t            7f30\n",
                   "7f10 7f30 ");
}

Test(perf_script, a_line_with_no_clear_address_is_refused_by_number) {
    expect_samples("7f10\n\nhello\n", "7f10 line 3");
    expect_samples("4711 7f10\n", "line 1");
    expect_samples("java 4711 7f10\n", "line 1");
    expect_samples("12345678901234567\n", "line 1");
    expect_samples("java 7 1.0: cpu-clock:\n", "line 1");
    expect_samples("1.0: 7f10 f\r2.0: 7f20 f\r", "line 1");
    expect_samples("PERFILE2h", "line 1");
}
