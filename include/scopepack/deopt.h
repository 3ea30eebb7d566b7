/* From a machine frame to the values that it holds: deoptimization, a debugger's read, the
 * collector's roots and the registers of a stack walk.
 *
 * Only an spk_deopt allocates. The other functions keep no state and may run on many threads.
 * All are safe on any blob that spk_verify accepts, if the machine's memory is bounded. */
#ifndef SCOPEPACK_DEOPT_H
#define SCOPEPACK_DEOPT_H

#include <scopepack/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- The machine frame ---- */

#define SPK_MAX_WIDTH 256U /* bytes in one value */

typedef enum spk_type_class {
    SPK_CLASS_DEFAULT = 0,   /* the standard type's own class; SPK_CLASS_BITS for a host type */
    SPK_CLASS_BITS = 1,      /* zero-extended to 64 bits; a float is its bit pattern */
    SPK_CLASS_SIGNED = 2,    /* sign-extended */
    SPK_CLASS_REFERENCE = 3, /* a pointer that the collector may move */
    SPK_CLASS_ENCODED = 4    /* a compressed reference, or a box that may hold a reference */
} spk_type_class;

/* Either field may be 0 for its default, whatever the other is. Host types have no default width.
 * The standard types are as wide as their names say: `bool` is 1 byte; `word`, `addr` and `ref` are
 * as wide as a pointer; `ref` is a reference; `cref` is 4 bytes, encoded; `i8` to `i64`
 * are signed. */
typedef struct spk_type_info {
    uint16_t width;     /* in bytes */
    uint8_t type_class; /* an spk_type_class */
    uint8_t reserved;
} spk_type_info;

/* Where a register was saved, in the processor's byte order. A narrower value is its least
 * significant bytes. All zeros means that it was not saved. */
typedef struct spk_register {
    void *data;       /* memory of the host's own, which is neither bounded nor read by callback; */
    uint64_t address; /* or, if `data` is null, an address in the machine's memory */
    uint32_t size;
    uint32_t reserved;
} spk_register;

/* One compiled frame, stopped at a site. A value in memory is the type's width of bytes at its
 * address, in the processor's byte order and of any alignment. */
typedef struct spk_machine {
    size_t struct_size;
    uint64_t frame_base;           /* what SPK_STACK offsets are added to */
    const spk_register *registers; /* by the host's register number */
    size_t register_count;
    const spk_type_info *types; /* 256 entries, by type; null for the defaults */

    /* Unless `memory_size` is 0, a place outside this range is SPK_ERROR_UNAVAILABLE. */
    uint64_t memory_start;
    uint64_t memory_size;

    /* Optional: reads the machine's memory, as of another process or a core file. False means
     * SPK_ERROR_UNAVAILABLE. Without it, addresses are this process's own. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    void *context;

    /* Optional, in place of `registers`, for a stub that saves them all in a row: register n is
     * word n, up to `register_count`. It needs no table, and is the quickest to read. */
    uint64_t *register_words;
} spk_machine;

/* ---- Deoptimization ---- */

/* The host's name for an object, which stays right when the object moves. */
typedef uint64_t spk_handle;

typedef enum spk_datum_form {
    SPK_DATUM_DEAD = 0,
    SPK_DATUM_BITS = 1,  /* `bits`: up to 8 bytes wide. A constant keeps all 64 of its bits */
    SPK_DATUM_BYTES = 2, /* `bytes`: `width` of them, in the processor's byte order, unaligned */
    SPK_DATUM_HANDLE = 3 /* `handle` */
} spk_datum_form;

/* A value that has been fetched or built. All zeros is dead. A constant or an SPK_ADDRESS of a type
 * wider than 8 bytes is extended as the type's class says.
 *
 * A select gives the datum of its chosen arm, with that arm's type. The low 32 bits of its selector
 * are read as a signed number, whatever its type: a `u32` of 0xffffffff picks the fallback. Pieces
 * with no args are dead. A selector or a piece that is dead or is a handle is SPK_ERROR_BAD_INPUT.
 *
 * Typed pieces are read raw, whatever their own types, and must add up to the width of the type
 * that the node's tag names. The joined value is then taken as if one place had
 * held it. */
typedef struct spk_datum {
    uint8_t form;   /* an spk_datum_form */
    uint8_t type;   /* as recorded; SPK_REF for objects; SPK_WORD for ops, markers, plain pieces */
    uint16_t width; /* in bytes */
    uint32_t reserved;
    union {
        uint64_t bits;
        const void *bytes;
        spk_handle handle;
    };
} spk_datum;

/* What deoptimization asks of the VM. A callback returns false to fail the run. It may be null if
 * no site needs it; a site that does is SPK_ERROR_UNSUPPORTED.
 *
 * Results. `*out` arrives as SPK_DATUM_BITS with its type and width filled in. Set `bits`, or make
 * it any other datum. `bytes` are copied as soon as the callback returns.
 *
 * Ownership. Each handle that a callback returns belongs to the spk_deopt, which gives it to
 * `release` exactly once, in spk_deopt_clear, whether the run succeeded or not. Every datum that
 * the host is shown is borrowed: a VM with reference counts takes its own count when it stores one.
 *
 * Moving collectors. Each reference goes to `hold` or `decode` as soon as it is read, and the whole
 * frame is read before any other callback runs. So those others may collect, even at a site with no
 * GC map. The collector must visit the frame itself in two cases: if `hold` or `decode` collect;
 * and if a select's selector is a node, a literal or a marker, as its arm is then read late.
 *
 * A callback may walk the stack, and may deoptimize through another spk_deopt. It may leave by
 * longjmp or a C++ exception, as may the machine's `read` and the allocator:
 * see spk_deopt_clear. */
typedef struct spk_host {
    size_t struct_size;
    void *context;

    /* More frames, values, monitors and args than this in one run is SPK_ERROR_LIMIT, before
     * memory is taken for them. Dead values count. A select counts 1, and 1 more for each 64 of its
     * args. 0 means no cap. */
    size_t max_values;

    /* Takes a value of a type of SPK_CLASS_REFERENCE, null and constants too. It runs once for
     * each occurrence: a place that two locals name is held twice, and released twice. */
    bool (*hold)(void *context, const spk_datum *raw, spk_datum *out);
    /* The same for SPK_CLASS_ENCODED. A box that holds no reference may come out as bits. */
    bool (*decode)(void *context, const spk_datum *raw, spk_datum *out);
    bool (*literal)(void *context, uint8_t type, uint32_t index, spk_datum *out);
    bool (*marker)(void *context, uint32_t index, spk_datum *out);

    /* Computes a host op. Objects that it can reach are filled, unless they also reach it. */
    bool (*replay)(void *context, uint8_t op, uint32_t tag, const spk_datum *args, size_t count,
                   spk_datum *out);

    /* The object must be safe to collect and to release before its fields are set. In a keyed
     * object, a key and its value count as one field. */
    bool (*allocate)(void *context, const spk_datum *object_class, uint32_t tag, size_t field_count,
                     spk_handle *out);
    /* Called for each field of an object in order, dead ones too. */
    bool (*set_field)(void *context, spk_handle object, size_t field, const spk_datum *value);

    /* Retakes an eliminated lock: outermost first, after all fields are set. It is called for a
     * dead owner too, so look at `owner->form`. */
    bool (*lock)(void *context, const spk_datum *owner, uint64_t lock_address);

    /* Optional. */
    void (*release)(void *context, spk_handle handle);

    /* In place of `set_field`, for an SPK_OP_KEYED_OBJECT. `tag` is the node's. */
    bool (*set_keyed)(void *context, spk_handle object, uint32_t tag, const spk_datum *key,
                      const spk_datum *value);
} spk_host;

typedef enum spk_callback {
    SPK_CALLBACK_NONE = 0,
    SPK_CALLBACK_HOLD = 1,
    SPK_CALLBACK_DECODE = 2,
    SPK_CALLBACK_LITERAL = 3,
    SPK_CALLBACK_MARKER = 4,
    SPK_CALLBACK_REPLAY = 5,
    SPK_CALLBACK_ALLOCATE = 6,
    SPK_CALLBACK_SET_FIELD = 7,
    SPK_CALLBACK_LOCK = 8,
    SPK_CALLBACK_SET_KEYED = 9
} spk_callback;

typedef struct spk_deopt_monitor {
    spk_datum owner;
    spk_value lock;        /* as recorded; it is never read or built */
    uint64_t lock_address; /* of a place or an SPK_ADDRESS, checked against the bounds; else 0 */
    bool eliminated;
    bool held; /* taken by the compiled code, or retaken by this run */
    uint8_t reserved[6];
} spk_deopt_monitor;

typedef struct spk_deopt_frame {
    uint32_t method;
    int32_t position;
    uint32_t flags;
    uint32_t local_count;
    uint32_t stack_count;
    uint32_t monitor_count;
    const spk_datum *locals;
    const spk_datum *stack; /* follows the locals directly */
    const spk_deopt_monitor *monitors;
    uint64_t reserved[2];
} spk_deopt_frame;

#define SPK_NO_NODE UINT32_MAX

/* Owned by the spk_deopt. Later releases may add fields at the end.
 *
 * Mind the order: frames are OUTERMOST first here, as they are recorded and as an interpreter
 * pushes them. spk_read_frames and spk_read_chain give the innermost first. */
typedef struct spk_deopt_result {
    const spk_deopt_frame *frames; /* outermost first; none after a failure */
    size_t frame_count;
    const spk_datum *extra; /* none after a failure */
    size_t extra_count;

    /* Of all frames, in the order of locking. They stay after a failure, to tell which are held; an
     * owner that the run did not get to is then dead. There are none if the run failed before it
     * could list them, in which case it retook no lock. */
    const spk_deopt_monitor *monitors;
    size_t monitor_count;

    /* After a failure. */
    uint32_t failed_callback; /* an spk_callback: the one that returned false or was null */
    uint32_t failed_node;     /* the node being read or built, or SPK_NO_NODE */
    uint32_t failed_index;    /* that callback's literal, marker, field, or entry of `monitors` */
} spk_deopt_result;

typedef struct spk_deopt spk_deopt;

/* Copies `host`; null is a host with no callbacks. Returns null when out of memory, and the
 * functions below accept that. Keep the object: it allocates only for a site that is in some way
 * larger than any before. A fault in `host` is reported by each run. */
SPK_API spk_deopt *spk_deopt_create(const spk_host *host, const spk_allocator *allocator);

/* Clears it first. */
SPK_API void spk_deopt_destroy(spk_deopt *deopt);

/* Clears the last run, fetches the site's values, builds each node that they reach once, and
 * retakes the eliminated locks. It never writes to the machine frame. It fails with
 *   SPK_ERROR_HOST         if a callback failed;
 *   SPK_ERROR_UNAVAILABLE  for no such site, an unsaved register or memory that may not be read;
 *   SPK_ERROR_BAD_INPUT    for a node that does not exist or is malformed, a cycle through no
 *                          field, or a selector past the last candidate;
 *   SPK_ERROR_UNSUPPORTED  for a type with no width or an unknown class, or a null callback;
 *   SPK_ERROR_MISUSE       for a null unit or machine, a `struct_size` that is not set, or while an
 *                          earlier run of this object has neither returned nor been cleared;
 * or with SPK_ERROR_LIMIT or SPK_ERROR_MEMORY. The object stays usable. */
SPK_API spk_status spk_deopt_run(spk_deopt *deopt, const spk_unit *unit, uint32_t site,
                                 const spk_machine *machine, spk_error *error);

/* Never null. It and all that it points to are valid until the object is run, cleared
 * or destroyed. */
SPK_API const spk_deopt_result *spk_deopt_result_of(const spk_deopt *deopt);

/* Releases the last run's handles, newest first, and empties the result. Locks stay held. A
 * callback must not clear or destroy the object that called it.
 *
 * It also ends a run that a callback has left, after which the object works again. Call it from the
 * function that began that run, or from a caller of that. From deeper in the stack it works too,
 * but the handles are then released only by the next run or by spk_deopt_destroy. */
SPK_API void spk_deopt_clear(spk_deopt *deopt);

/* ---- For a debugger ---- */

typedef struct spk_peeked {
    spk_value source; /* the value asked for, or the arm that its selects chose */
    uint64_t bits;    /* if `width` is at most 8; a reference is raw, as the frame holds it */
    uint32_t width;
    uint32_t reserved[3];
    uint8_t bytes[SPK_MAX_WIDTH]; /* if it is wider */
} spk_peeked;

/* Reads one value of the site, with no side effects. It follows selects and joins pieces.
 *
 * SPK_ERROR_UNAVAILABLE means that the value is dead, is in an unsaved register or in memory that
 * may not be read, or takes a callback or nested nodes to compute. `source` is set even so, which
 * lets you look up a literal or show an object's args. It is SPK_ERROR_LIMIT if the selects on the
 * way have more than 2^21 args in all. Other failures are as for spk_deopt_run. `out` may
 * be null. */
SPK_API spk_status spk_peek(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                            spk_value value, spk_peeked *out, spk_error *error);

/* ---- For the collector: one frame. spk_walk_roots does a whole stack, and faster. ---- */

/* Its callbacks must return: leaving one by longjmp or an exception leaves the frame half visited,
 * with offsets in its derived places. */
typedef struct spk_root_visitor {
    size_t struct_size;
    void *context;
    /* If the object moves, store its new reference at `address` before returning. */
    void (*visit)(void *context, void *address, uint8_t type);
    /* The pointer that an encoded reference stands for. Needed only for a derived pointer that is
     * not encoded, on a base that is. */
    uint64_t (*decode)(void *context, uint8_t type, uint64_t bits);
    /* Whether a tag of this type, zero-extended, means a reference. Needed only for a tagged root.
     * All of a frame's tags are judged, perhaps more than once, before any root is visited. */
    bool (*is_reference)(void *context, uint8_t type, uint64_t tag);
} spk_root_visitor;

/* Visits the address of each root and each base once, in no stated order, then moves each derived
 * pointer as far as its base moved. A derived pointer is never visited, even if it is listed as a
 * plain root too, unless it is its own base. While `visit` runs, derived places hold offsets.
 *
 * The frame must be in this process (no `read` callback), and the register of an SPK_MEM root must
 * not itself be a root. On failure nothing was visited or written. It fails with:
 * - SPK_ERROR_UNAVAILABLE for a site with no map, or a place that cannot be reached;
 * - SPK_ERROR_BAD_INPUT for a base that is itself derived, or for one place under two types, since
 *   the collector would not hear of one. Only a standard type on a derived pointer or a base may
 *   differ from the type that the place is listed with;
 * - SPK_ERROR_UNSUPPORTED for types that allow no such arithmetic, or a callback that is null.
 *
 * It allocates nothing, and takes up to 32 KB of stack for a site with more than 32 roots. It reads
 * the map at most eight times, and about twice more for each 100 clusters of roots if there are
 * more than 383. A cluster is up to 64 neighbouring slots of one type. */
SPK_API spk_status spk_visit_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                                   const spk_root_visitor *visitor, spk_error *error);

/* One step of a stack walk: for each register that this frame saved, sets `caller[register]` to
 * where it was saved. The other entries stay as they are, so first copy into `caller` the registers
 * that a call preserves. `caller` must not overlap the machine's registers; null has no room.
 *
 * It fails, with `caller` partly set, like spk_visit_roots, or with SPK_ERROR_LIMIT for a register
 * past `count`. A site whose step is SPK_STEP_FROM_REGISTER needs no map. With any other step the
 * unit's own saved registers are SPK_ERROR_UNSUPPORTED: they lie at offsets from the caller's stack
 * pointer, and only a walker knows the convention that gives it. */
SPK_API spk_status spk_find_caller_registers(const spk_unit *unit, uint32_t site,
                                             const spk_machine *machine, spk_register *caller,
                                             size_t count, spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
