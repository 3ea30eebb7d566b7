/* A host that does next to nothing. It uses only what release 0.1.0 has, for deopt/run_sites.c. */
#ifndef SPK_BENCH_IDLE_HOST_H
#define SPK_BENCH_IDLE_HOST_H

#include <scopepack/deopt.h>

static inline bool idle_hold(void *context, const spk_datum *raw, spk_datum *out) {
    (void)context;
    out->form = SPK_DATUM_HANDLE;
    out->handle = raw->bits;
    return true;
}

static inline bool idle_literal(void *context, uint8_t type, uint32_t index, spk_datum *out) {
    (void)context, (void)type;
    out->form = SPK_DATUM_HANDLE;
    out->handle = index;
    return true;
}

static inline bool idle_marker(void *context, uint32_t index, spk_datum *out) {
    (void)context;
    out->bits = index;
    return true;
}

static inline bool idle_replay(void *context, uint8_t op, uint32_t tag, const spk_datum *args,
                               size_t count, spk_datum *out) {
    (void)context, (void)op, (void)args, (void)count;
    out->bits = tag;
    return true;
}

static inline bool idle_allocate(void *context, const spk_datum *object_class, uint32_t tag,
                                 size_t field_count, spk_handle *out) {
    (void)context, (void)tag, (void)field_count;
    *out = object_class->handle;
    return true;
}

static inline bool idle_set_field(void *context, spk_handle object, size_t field,
                                  const spk_datum *value) {
    (void)context, (void)object, (void)field, (void)value;
    return true;
}

static inline bool idle_lock(void *context, const spk_datum *owner, uint64_t lock_address) {
    (void)context, (void)owner, (void)lock_address;
    return true;
}

static const spk_host idle_host = {.struct_size = sizeof idle_host,
                                   .hold = idle_hold,
                                   .decode = idle_hold,
                                   .literal = idle_literal,
                                   .marker = idle_marker,
                                   .replay = idle_replay,
                                   .allocate = idle_allocate,
                                   .set_field = idle_set_field,
                                   .lock = idle_lock};

#endif
