#include "support/support.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* SplitMix64. */
uint64_t random_next(uint64_t *state) {
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebU;
    return mixed ^ mixed >> 31;
}

uint32_t random_below(uint64_t *state, uint32_t bound) {
    return (uint32_t)((random_next(state) >> 32) * bound >> 32);
}

typedef union block_header {
    size_t size;
    max_align_t alignment;
} block_header;

static void *allocate(void *context, size_t size) {
    test_heap *heap = context;
    block_header *header =
        ++heap->allocations == heap->fail_at ? NULL : malloc(sizeof *header + size);
    if (!header) {
        return NULL;
    }
    header->size = size;
    heap->live_bytes += size;
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
    }
    /* Fresh memory is often zero, which would hide a missing initialization. */
    return memset(header + 1, 0xa5, size);
}

static void release(void *context, void *block, size_t size) {
    test_heap *heap = context;
    block_header *header = (block_header *)block - 1;
    if (header->size != size) {
        fprintf(stderr, "a block of %zu bytes was released as %zu\n", header->size, size);
        abort();
    }
    heap->live_bytes -= size;
    free(header);
}

spk_allocator test_allocator(test_heap *heap) {
    return (spk_allocator){sizeof(spk_allocator), heap, allocate, release, NULL};
}

static spk_status collect(void *context, const spk_bytes *parts, size_t count) {
    test_output *output = context;
    if (++output->writes == output->fail_at) {
        return SPK_ERROR_IO;
    }
    for (size_t i = 0; i < count; i++) {
        char *grown = realloc(output->data, output->size + parts[i].size + 1);
        if (!grown) {
            return SPK_ERROR_MEMORY;
        }
        if (parts[i].size) {
            memcpy(grown + output->size, parts[i].data, parts[i].size);
        }
        output->data = grown;
        output->size += parts[i].size;
        grown[output->size] = 0;
    }
    return SPK_OK;
}

spk_writer test_writer(test_output *output) {
    return (spk_writer){sizeof(spk_writer), output, collect};
}

void digest_add(test_digest *digest, spk_bytes blob) {
    for (size_t i = 0; i < blob.size; i++) {
        digest->hash = (digest->hash ^ ((const uint8_t *)blob.data)[i]) * 0x100000001b3U + 1;
    }
    digest->bytes += blob.size;
}

void digest_print(const test_digest *digest) {
    printf("%" PRIu64 " bytes, digest %016" PRIx64 "\n", digest->bytes, digest->hash);
}
