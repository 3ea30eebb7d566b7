/* What many tests need: seeded random numbers, and an allocator and a writer that fail
 * on demand. */
#ifndef SPK_TESTS_SUPPORT_H
#define SPK_TESTS_SUPPORT_H

#include <scopepack/base.h>

uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t bound);

/* Aborts if a block is released with a size other than its own. */
typedef struct test_heap {
    size_t allocations; /* attempts so far */
    size_t fail_at;     /* the attempt that fails, from 1; 0 for none */
    size_t live_bytes;
    size_t peak_bytes;
} test_heap;

spk_allocator test_allocator(test_heap *heap);

/* Collects what is written. The test frees `data`, which ends with an extra 0 byte. */
typedef struct test_output {
    char *data;
    size_t size;
    size_t writes;  /* attempts so far */
    size_t fail_at; /* the attempt that fails, from 1; 0 for none */
} test_output;

spk_writer test_writer(test_output *output);

/* Of a series of blobs. Start with zeros. */
typedef struct test_digest {
    uint64_t bytes, hash;
} test_digest;

void digest_add(test_digest *digest, spk_bytes blob);
void digest_print(const test_digest *digest);

#endif
