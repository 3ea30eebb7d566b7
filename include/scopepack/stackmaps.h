/* Re-encodes LLVM's stack map section (.llvm_stackmaps, version 3), one function to a blob.
 *
 *     spk_stackmaps_open
 *     while spk_stackmaps_next
 *         spk_stackmaps_record, then spk_finish, spk_copy_blob and spk_recorder_reset
 *
 * Nothing here allocates or writes to the section, which may be untrusted and needs no alignment.
 * Registers keep their DWARF numbers. docs/stackmaps.md says what becomes of each location.
 *
 * A callback may leave by longjmp or an exception. The cursor is then as it was, and the recorder
 * works again once it is reset. */
#ifndef SCOPEPACK_STACKMAPS_H
#define SCOPEPACK_STACKMAPS_H

#include <scopepack/recorder.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What the host must say ---- */

/* Which intrinsic made a record. Its bytes do not tell. */
typedef enum spk_stackmap_kind {
    SPK_STACKMAP_STATEPOINT = 0, /* gc.statepoint, or a call with a "deopt" bundle */
    SPK_STACKMAP_PLAIN = 1       /* experimental.stackmap or experimental.patchpoint */
} spk_stackmap_kind;

/* LLVM gives the address of an alloca in a "gc-live" bundle, but not what it holds. */
typedef enum spk_stackmap_allocas {
    SPK_ALLOCAS_REFUSED = 0,   /* SPK_ERROR_UNSUPPORTED */
    SPK_ALLOCAS_ARE_ROOTS = 1, /* each holds one reference */
    SPK_ALLOCAS_DESCRIBED = 2  /* the `describe` callback adds their roots */
} spk_stackmap_allocas;

typedef enum spk_byte_order {
    SPK_NATIVE_ENDIAN = 0,
    SPK_LITTLE_ENDIAN = 1,
    SPK_BIG_ENDIAN = 2
} spk_byte_order;

/* One record, as the `describe` callback sees it. Later releases may add fields at the end. */
typedef struct spk_stackmap_record {
    uint64_t id;
    uint32_t pc;
    uint32_t kind;         /* an spk_stackmap_kind */
    uint32_t value_count;  /* a statepoint's deopt values, or all of a plain record's */
    uint32_t alloca_count; /* of a statepoint; they follow the values */
} spk_stackmap_record;

/* A value of the record that was passed to the callback; dead past the last. Its type only says
 * its size, so you may change it. */
SPK_API spk_value spk_stackmap_value(const spk_stackmap_record *record, size_t index);

/* How a frame is left at one instruction, as a row of .eh_frame says. This struct never grows. */
typedef struct spk_unwind_row {
    spk_step step;
    uint32_t saved_count;
    spk_saved_register saved[SPK_MAX_UNIT_SAVES]; /* in the same order in each row */
} spk_unwind_row;

/* All zeros means statepoints of this machine, each with one frame whose locals are its values. */
typedef struct spk_stackmap_options {
    size_t struct_size;
    uint32_t kind;         /* an spk_stackmap_kind */
    uint32_t allocas;      /* an spk_stackmap_allocas */
    uint32_t byte_order;   /* an spk_byte_order: the target's */
    uint32_t pointer_size; /* of a reference, 4 or 8; 0 means as on this machine */
    void *context;

    /* Optional, for a section that has both kinds. It overrides `kind`. */
    spk_stackmap_kind (*kind_of)(void *context, uint64_t id);

    /* Optional: divides the values into frames, monitors and nodes, in place of the one frame. The
     * site is open and must stay so. Its pc, flags, extra list and roots are recorded for you; you
     * may add roots. False stops the function with SPK_ERROR_HOST. */
    bool (*describe)(void *context, const spk_stackmap_record *record, spk_recorder *recorder);

    /* Optional, but a stack walk needs it: LLVM's stack size leaves out arguments that are pushed
     * for a call, and says nothing of a dynamic frame or of saved registers. It fills in `*row`,
     * which arrives as zeros, for the instruction that holds the function's byte `pc`. For a
     * statepoint that is the call. False makes the site's step SPK_STEP_UNKNOWN. */
    bool (*unwind)(void *unwind_context, uint64_t function_address, uint32_t pc,
                   spk_unwind_row *row);
    void *unwind_context;

    /* Reads one table, and ignores what follows it. MCJIT's section ends with padding and room for
     * stubs, which it does not clear. */
    bool one_table;
    uint8_t reserved[7];
} spk_stackmap_options;

/* ---- The section ---- */

/* A cursor over the functions. It points into the section, needs no closing and may be copied. */
typedef struct spk_stackmaps {
    uint64_t opaque[32];
} spk_stackmaps;

typedef struct spk_stackmap_function {
    /* As stored: the function's address once the section is relocated, else usually 0. */
    uint64_t address;
    uint64_t address_offset; /* of that field in the section, where a relocation applies */
    /* The bytes that LLVM spends on it, with an even share of its table's header and constants. */
    uint64_t native_size;
    uint64_t record_count;
    uint64_t reserved[4];
} spk_stackmap_function;

/* Checks the layout of the whole section, in linear time. It may hold several tables, as a linker
 * leaves it. `options` may be null, and is copied. On failure the cursor has no functions:
 * SPK_ERROR_BAD_INPUT, SPK_ERROR_UNSUPPORTED for another version, or SPK_ERROR_MISUSE. */
SPK_API spk_status spk_stackmaps_open(spk_stackmaps *maps, const void *section, size_t size,
                                      const spk_stackmap_options *options, spk_error *error);

/* Moves to the first function, then to each next one. False when there are no more. `function` may
 * be null. */
SPK_API bool spk_stackmaps_next(spk_stackmaps *maps, spk_stackmap_function *function);

/* Records a site for each record of the current function, and sets the frame size (0 if it is
 * dynamic). Call it between sites. A site's pc is the record's offset: for a statepoint, that of
 * the return address. A statepoint's site flags are its calling convention plus its flags << 16.
 *
 * With `unwind`, each site has a step of its own, and the unit's is SPK_STEP_UNKNOWN. The unit
 * saves the registers of its first row; a site whose row saves others has an unknown step.
 *
 * A malformed record is SPK_ERROR_BAD_INPUT, and one that a blob cannot express is
 * SPK_ERROR_UNSUPPORTED. After any failure none of the function's sites remain, and you may go on
 * to the next function. An error of the recorder's own is returned, and stays latched in it. */
SPK_API spk_status spk_stackmaps_record(const spk_stackmaps *maps, spk_recorder *recorder,
                                        spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
