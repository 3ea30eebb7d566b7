#include "agent/vm_structs.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static void note_missing(vm_structs *vm, const char *type, const char *name) {
    if (!vm->missing[0]) {
        snprintf(vm->missing, sizeof vm->missing, "%s%s%s", type, *name ? "::" : "", name);
    }
}

/* The exported variable gHotSpotVM<table><suffix>. `table` is "Struct" or "Type". */
static vm_field find_export(vm_structs *vm, const char *table, const char *suffix) {
    char name[64];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix);
    void *variable = dlsym(vm->libjvm, name);
    if (!variable) {
        note_missing(vm, name, "");
    }
    return (vm_field){(uintptr_t)variable, variable ? sizeof(uint64_t) : 0};
}

static vm_field find_column(vm_structs *vm, const char *table, const char *suffix, size_t size) {
    return (vm_field){(uintptr_t)spki_vm_read(NULL, find_export(vm, table, suffix)), size};
}

static bool is_named(const uint8_t *entry, vm_field column, const char *name) {
    const char *text = (const char *)spki_vm_read_pointer(entry, column);
    return text && strcmp(text, name) == 0;
}

/* `name` is "" in the table of types. */
static const uint8_t *find_entry(vm_structs *vm, const char *table, const char *type,
                                 const char *name) {
    const uint8_t *entry = spki_vm_read_pointer(NULL, find_export(vm, table, "s"));
    uint64_t stride = spki_vm_read(NULL, find_export(vm, table, "EntryArrayStride"));
    vm_field types = find_column(vm, table, "EntryTypeNameOffset", sizeof(char *));
    vm_field names = *name ? find_column(vm, table, "EntryFieldNameOffset", sizeof(char *)) : types;
    for (; !vm->missing[0] && entry && spki_vm_read_pointer(entry, types); entry += stride) {
        if (is_named(entry, types, type) && (!*name || is_named(entry, names, name))) {
            return entry;
        }
    }
    note_missing(vm, type, name);
    return NULL;
}

size_t spki_vm_size_of(vm_structs *vm, const char *type) {
    vm_field sizes = find_column(vm, "Type", "EntrySizeOffset", sizeof(uint64_t));
    const uint8_t *entry = find_entry(vm, "Type", type, "");
    return entry ? (size_t)spki_vm_read(entry, sizes) : 0;
}

vm_field spki_vm_find_field(vm_structs *vm, const char *type, const char *name) {
    vm_field is_static = find_column(vm, "Struct", "EntryIsStaticOffset", sizeof(int32_t));
    vm_field offsets = find_column(vm, "Struct", "EntryOffsetOffset", sizeof(uint64_t));
    vm_field addresses = find_column(vm, "Struct", "EntryAddressOffset", sizeof(void *));
    vm_field types = find_column(vm, "Struct", "EntryTypeStringOffset", sizeof(char *));
    const uint8_t *entry = find_entry(vm, "Struct", type, name);
    if (!entry) {
        return (vm_field){0};
    }
    /* A field of no stated type is a pointer, for all that we read. */
    const char *field_type = (const char *)spki_vm_read_pointer(entry, types);
    bool is_pointer = !field_type || strchr(field_type, '*');
    return (vm_field){
        (uintptr_t)spki_vm_read(entry, spki_vm_read(entry, is_static) ? addresses : offsets),
        is_pointer ? sizeof(void *) : spki_vm_size_of(vm, field_type)};
}
