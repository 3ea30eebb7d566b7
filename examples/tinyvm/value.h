/* A value is one word: 0 for nil, an even pointer to an object, or 2n + 1 for the integer n. */
#ifndef TINYVM_VALUE_H
#define TINYVM_VALUE_H

#include "program.h"

typedef uint64_t value;

#define NIL ((value)0)
#define THROWN ((value)2) /* in place of a result: the VM's `exception` is looking for a catch */
#define MAX_INTEGER (INT64_MAX / 2)

typedef struct object {
    const class_info *type;
    uint64_t lock_depth;
    struct object *moved_to; /* during a collection */
    value fields[];
} object;

static inline bool is_integer(value v) {
    return v & 1;
}

static inline bool is_object(value v) {
    return v != NIL && !is_integer(v);
}

/* All but nil and 0. */
static inline bool is_true(value v) {
    return v > 1;
}

/* Wraps around at 63 bits. */
static inline value from_integer(int64_t n) {
    return (value)n << 1 | 1;
}

static inline int64_t to_integer(value v) {
    return (int64_t)v >> 1;
}

static inline object *to_object(value v) {
    return (object *)v;
}

#endif
