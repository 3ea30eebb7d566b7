/* The tables in which libjvm describes its own C++ classes, for debuggers. */
#ifndef SPKI_HOTSPOT_AGENT_VM_STRUCTS_H
#define SPKI_HOTSPOT_AGENT_VM_STRUCTS_H

#include "base/byte_order.h"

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

/* For a static field, `object` is null. */
static inline const void *spki_vm_locate(const void *object, vm_field field) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the table gives addresses as numbers */
    return (const void *)((uintptr_t)object + field.offset);
}

/* An integer field, zero-extended. */
static inline uint64_t spki_vm_read(const void *object, vm_field field) {
    bool is_integer = field.size >= 1 && field.size <= sizeof(uint64_t);
    return is_integer ? spki_native_load(spki_vm_locate(object, field), field.size) : 0;
}

static inline const uint8_t *spki_vm_read_pointer(const void *object, vm_field field) {
    return field.size ? *(const uint8_t *const *)spki_vm_locate(object, field) : NULL;
}

#endif
