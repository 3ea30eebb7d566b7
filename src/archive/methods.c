#include "archive/methods.h"

#include <scopepack/archive.h>
#include <stdlib.h>

int spk_compare_methods(const void *left, const void *right) {
    const spk_method *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

const spk_method *spk_find_method(const spk_unit_info *info, uint32_t id) {
    if (info->method_count == 0) {
        return NULL;
    }
    spk_method wanted = {.id = id};
    return bsearch(&wanted, info->methods, info->method_count, sizeof wanted, spk_compare_methods);
}
