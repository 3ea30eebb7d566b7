#include "format/plain_forms.h"

#include <stdlib.h>

#define FORM_NAME(name) #name,

char *plain_missing_forms(const plain_forms *forms) {
    static const char *const names[] = {PLAIN_FORMS(FORM_NAME)};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        abort();
    }
    for (int form = 0; form < FORM_COUNT; form++) {
        if (forms->met[form] == 0) {
            fprintf(out, "%s; ", names[form]);
        }
    }
    for (int tag = 0; tag < PLAIN_TAG_COUNT; tag++) {
        if (forms->tags[tag] == 0) {
            fprintf(out, "tag %d; ", tag);
        }
    }
    for (int form = 0; form < PLAIN_TAG_FORM_COUNT; form++) {
        if (forms->tag_forms[form] == 0) {
            fprintf(out, "own tags of form %d; ", form);
        }
    }
    for (int kind = SPK_REG; kind <= SPK_MARKER; kind++) {
        if (forms->wide_kinds[kind - 1] == 0) {
            fprintf(out, "a wide value of kind %d; ", kind);
        }
    }
    fclose(out);
    return text;
}
