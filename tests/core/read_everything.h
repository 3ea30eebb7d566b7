#ifndef SPK_TESTS_READ_EVERYTHING_H
#define SPK_TESTS_READ_EVERYTHING_H

#include <scopepack/reader.h>

/* Makes every read of a blob's first sites, with no allocation and within a fixed amount of work.
 * Returns the first promise of reader.h that it finds broken, or null. `*digest` depends on all
 * that was read. Bytes that spk_verify refuses may break any promise, but must still be read to
 * the end. */
const char *read_everything(const void *blob, size_t size, uint64_t *digest);

#endif
