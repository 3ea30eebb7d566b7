/* The plain decoder and the library's reader find the same unit in a blob. */
#include "format/agreement.h"

/* A node's number always fits a payload, so the recorder has no need of this form. The counts are
 * wider than they need be, so that the stream size meets its cap of 32 bits. */
static const char wide_node_bits[] =
    "100 00 1111 0000 0"               /* version 1; no maps; C = 32; K = 0; no sizes */
    "10 01000 0000 0000 1 1"           /* tags of 3 bits, payloads of 2; no pc; has scopes */
    "0000 0000 0000 0000 1 1"          /* has a site without frames; has annexes */
    "10000000000000000000000000000000" /* sites */
    "00000000000000000000000000000000" /* buckets */
    "10000000000000000000000000000000" /* dictionary entries */
    "00000000000000000000000000000000" /* calls */
    "00000000000000000000000000000000" /* sites that have a frame group */
    "00100000000000000000000000000000" /* stream size */
    "10000000000000000000000000000000" /* sites without a pc */
    "10000000000000000000000000000000" /* sites that have an annex */
    "1 010"                            /* the site's annex is group 2 */
    "100 000 1 0"                      /* group 1: a list of entry 0 */
    "100 100 101 0 00000 01 0 000000"  /* group 2: that list is extra; one node, of no pieces */
    "111 01"                           /* entry 0 is wide, and 2 bytes from the end */
    "000000"                           /* padding */
    "0 011 0 0000 0000000";            /* node 0 */

Test(agreement, random_units_and_a_wide_node_which_together_take_every_form) {
    plain_forms forms = {0};
    blob wide_node = blob_of_bits(wide_node_bits);
    const char *wide_fault = disagreement(wide_node, &forms);
    cr_assert_null(wide_fault, "%s", wide_fault);
    free(wide_node.bytes);
    for (uint64_t nth = 1; nth <= 1000; nth++) {
        int seed = (int)model_nth_seed(nth);
        blob packed = random_blob((uint64_t)seed);
        const char *fault = disagreement(packed, &forms);
        cr_assert_null(fault, "seed %d: %s", seed, fault);
        free(packed.bytes);
    }
    expect_every_form(&forms);
}
