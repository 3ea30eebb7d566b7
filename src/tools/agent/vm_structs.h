/* The tables in which libjvm describes its own C++ classes, for debuggers. */
#ifndef SPKI_HOTSPOT_AGENT_VM_STRUCTS_H
#define SPKI_HOTSPOT_AGENT_VM_STRUCTS_H

#include <stddef.h>
#include <stdint.h>

typedef struct vm_structs {
    void *libjvm;      /* from dlopen */
    char missing[128]; /* the first thing that was asked for and not found, or "" */
} vm_structs;

typedef struct vm_field {
    uintptr_t offset; /* in its object; of a static field, its address */
    size_t size;
} vm_field;

/* What is not found is all zeros. */
vm_field spki_vm_find_field(vm_structs *vm, const char *type, const char *name);
size_t spki_vm_size_of(vm_structs *vm, const char *type);

/* An integer field, zero-extended, or a pointer field. For a static one, `object` is null. */
uint64_t spki_vm_read(const void *object, vm_field field);
const uint8_t *spki_vm_read_pointer(const void *object, vm_field field);

#endif
