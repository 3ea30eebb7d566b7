#include "hotspot/agent/nmethod.h"

#include <string.h>

vm_layout spk_vm_learn_layout(vm_structs *vm, const spk_hotspot_dialect *dialect) {
    vm_layout layout = {.dialect = dialect,
                        .has_immutable_data = dialect->release >= 25,
                        .nmethod_size = spk_vm_size_of(vm, "nmethod"),
                        .flag_size = spk_vm_size_of(vm, "JVMFlag"),
                        .heaps = spk_vm_find_field(vm, "CodeCache", "_heaps"),
                        .heap_count = spk_vm_find_field(vm, "GrowableArrayBase", "_len"),
                        .heap_items = spk_vm_find_field(vm, "GrowableArray<int>", "_data"),
                        .heap_memory = spk_vm_find_field(vm, "CodeHeap", "_memory"),
                        .memory_low = spk_vm_find_field(vm, "VirtualSpace", "_low"),
                        .memory_high = spk_vm_find_field(vm, "VirtualSpace", "_high"),
                        .header_size = spk_vm_find_field(vm, "CodeBlob", "_header_size"),
                        .blob_size = spk_vm_find_field(vm, "CodeBlob", "_size"),
                        .frame_size = spk_vm_find_field(vm, "CodeBlob", "_frame_size"),
                        .tier = spk_vm_find_field(vm, "nmethod", "_comp_level"),
                        .compile_id = spk_vm_find_field(vm, "nmethod", "_compile_id"),
                        .first_stack_slot = spk_vm_find_field(vm, "VMRegImpl", "stack0"),
                        .oop_maps = spk_vm_find_field(vm, "CodeBlob", "_oop_maps"),
                        .oop_maps_size = spk_vm_find_field(vm, "ImmutableOopMapSet", "_size"),
                        .pcs = spk_vm_find_field(vm, "nmethod", "_scopes_pcs_offset"),
                        .flags = spk_vm_find_field(vm, "JVMFlag", "flags"),
                        .flag_count = spk_vm_find_field(vm, "JVMFlag", "numFlags"),
                        .flag_name = spk_vm_find_field(vm, "JVMFlag", "_name"),
                        .flag_value = spk_vm_find_field(vm, "JVMFlag", "_addr"),
                        .flag_origin = spk_vm_find_field(vm, "JVMFlag", "_flags")};
    if (layout.has_immutable_data) {
        layout.code = spk_vm_find_field(vm, "CodeBlob", "_code_offset");
        layout.immutable_data = spk_vm_find_field(vm, "nmethod", "_immutable_data");
        layout.scopes = spk_vm_find_field(vm, "nmethod", "_scopes_data_offset");
        layout.sections_end = spk_vm_find_field(vm, "nmethod", "_immutable_data_size");
    } else {
        layout.code = spk_vm_find_field(vm, "CodeBlob", "_code_begin");
        layout.scopes = spk_vm_find_field(vm, "CompiledMethod", "_scopes_data_begin");
        layout.sections_end = spk_vm_find_field(vm, "nmethod", "_dependencies_offset");
    }
    return layout;
}

/* How many readable bytes of the code cache lie before `code`. */
static size_t room_before(const vm_layout *layout, const uint8_t *code) {
    const uint8_t *heaps = spk_vm_read_pointer(NULL, layout->heaps);
    const uint8_t *const *items = (const void *)spk_vm_read_pointer(heaps, layout->heap_items);
    for (uint64_t i = 0; i < spk_vm_read(heaps, layout->heap_count); i++) {
        const uint8_t *memory = items[i] + layout->heap_memory.offset;
        uint64_t low = spk_vm_read(memory, layout->memory_low);
        if (low <= (uintptr_t)code && (uintptr_t)code < spk_vm_read(memory, layout->memory_high)) {
            return (size_t)((uintptr_t)code - low);
        }
    }
    return 0;
}

/* The header is the nearest thing before the code that has a header's size and points to it. */
static const uint8_t *find_header(const vm_layout *layout, const uint8_t *code) {
    size_t room = room_before(layout, code);
    for (size_t back = layout->nmethod_size + (uintptr_t)code % sizeof(void *); back <= room;
         back += sizeof(void *)) {
        const uint8_t *header = code - back;
        uint64_t expected = layout->has_immutable_data ? back : (uintptr_t)code;
        if (spk_vm_read(header, layout->code) == expected &&
            spk_vm_read(header, layout->header_size) == layout->nmethod_size) {
            return header;
        }
    }
    return NULL;
}

/* Two sections that follow each other at offsets from `base`. */
static bool split(const uint8_t *base, uint64_t start, uint64_t middle, uint64_t end,
                  spk_bytes *first, spk_bytes *second) {
    if (start > middle || middle > end || end > INT32_MAX) {
        return false;
    }
    *first = (spk_bytes){base + start, (size_t)(middle - start)};
    *second = (spk_bytes){base + middle, (size_t)(end - middle)};
    return true;
}

bool spk_vm_view_nmethod(const vm_layout *layout, const uint8_t *code, nmethod_view *view) {
    const uint8_t *header = find_header(layout, code);
    if (!header) {
        return false;
    }
    const uint8_t *maps = spk_vm_read_pointer(header, layout->oop_maps);
    *view = (nmethod_view){
        .tier = (uint32_t)spk_vm_read(header, layout->tier),
        .compile_id = (uint32_t)spk_vm_read(header, layout->compile_id),
        .frame_size = (uint32_t)(spk_vm_read(header, layout->frame_size) * sizeof(void *)),
        .first_stack_slot = (uint32_t)spk_vm_read(NULL, layout->first_stack_slot),
        .oop_maps = {maps, maps ? (size_t)spk_vm_read(maps, layout->oop_maps_size) : 0}};
    uint64_t pcs = spk_vm_read(header, layout->pcs);
    uint64_t scopes = spk_vm_read(header, layout->scopes);
    uint64_t end = spk_vm_read(header, layout->sections_end);
    if (layout->has_immutable_data) {
        return split(spk_vm_read_pointer(header, layout->immutable_data), pcs, scopes, end,
                     &view->pcs, &view->scopes);
    }
    return end <= spk_vm_read(header, layout->blob_size) &&
           split(header, scopes - (uintptr_t)header, pcs, end, &view->scopes, &view->pcs);
}

bool spk_vm_records_non_safepoints(const vm_layout *layout) {
    enum { ORIGIN_MASK = 15 }; /* 0 there means that nobody set the flag */
    const uint8_t *flag = spk_vm_read_pointer(NULL, layout->flags);
    for (uint64_t i = 0; i < spk_vm_read(NULL, layout->flag_count);
         i++, flag += layout->flag_size) {
        const char *name = (const char *)spk_vm_read_pointer(flag, layout->flag_name);
        if (name && strcmp(name, "DebugNonSafepoints") == 0) {
            return *spk_vm_read_pointer(flag, layout->flag_value) ||
                   (spk_vm_read(flag, layout->flag_origin) & ORIGIN_MASK) == 0;
        }
    }
    return false;
}
