#include <mimalloc.h>
#include <scopepack/mimalloc.h>
#include <scopepack/recorder.h>

int main(void) {
    spk_recorder *recorder = spk_recorder_create(spk_mimalloc_allocator());
    bool from_mimalloc = recorder && mi_is_in_heap_region(recorder);
    spk_recorder_destroy(recorder);
    return from_mimalloc ? 0 : 1;
}
