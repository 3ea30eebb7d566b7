/* What the archive and the text form share about an spk_unit_info. */
#ifndef SPKI_ARCHIVE_METHODS_H
#define SPKI_ARCHIVE_METHODS_H

#include "base/memory.h"

#include <scopepack/archive.h>

typedef SPKI_ARRAY(spk_method) spki_method_list;

/* Orders spk_method items by id, for qsort and bsearch. */
int spki_compare_methods(const void *left, const void *right);

/* Checks and copies a caller's info, which may be null. The copy's methods are in rising order, and
 * lie in `sorted`. */
spk_status spki_take_unit_info(spk_unit_info *info, const spk_unit_info *given,
                               spki_method_list *sorted, const spk_allocator *allocator,
                               spk_error *error);

#endif
