#include <mimalloc.h>
#include <scopepack/mimalloc.h>

static void *allocate(void *context, size_t size) {
    (void)context;
    return mi_malloc(size);
}

static void release(void *context, void *block, size_t size) {
    (void)context;
    mi_free_size(block, size);
}

static void *resize(void *context, void *block, size_t old_size, size_t new_size) {
    (void)context, (void)old_size;
    return mi_realloc(block, new_size);
}

const spk_allocator *spk_mimalloc_allocator(void) {
    static const spk_allocator allocator = {sizeof allocator, NULL, allocate, release, resize};
    return &allocator;
}
