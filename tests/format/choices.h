/* Which encoding the recorder chooses for a unit, as the plain decoder finds it. */
#ifndef SPK_TESTS_CHOICES_H
#define SPK_TESTS_CHOICES_H

#include "format/agreement.h"

/* Frees the unit, which both decoders must read back. */
static inline plain_forms forms_of(model_unit unit) {
    plain_forms forms = {0};
    blob packed = blob_of(&unit);
    const char *fault = model_compare(&unit, packed.bytes, packed.size);
    fault = fault ? fault : disagreement(packed, &forms);
    cr_assert_null(fault, "%s", fault);
    free(packed.bytes);
    model_free(&unit);
    return forms;
}

static inline plain_header header_of(model_unit unit) {
    return forms_of(unit).last_header;
}

#define TAKES(form, unit) (forms_of(unit).met[FORM_##form] != 0)

/* `make` gives a unit for a number. */
#define EXPECT_BOUNDARY(form, make, with, without)                                                 \
    do {                                                                                           \
        cr_assert(TAKES(form, make(with)));                                                        \
        cr_assert_not(TAKES(form, make(without)));                                                 \
    } while (0)

#endif
