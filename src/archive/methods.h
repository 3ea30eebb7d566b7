#ifndef SPK_ARCHIVE_METHODS_H
#define SPK_ARCHIVE_METHODS_H

/* Orders spk_method items by id, for qsort and bsearch. */
int spk_compare_methods(const void *left, const void *right);

#endif
