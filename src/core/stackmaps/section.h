/* The layout of LLVM's stack map section: one table for each object file that was linked.
 *
 *     table     u8 version, 3 reserved bytes, u32 functions, u32 constants, u32 records;
 *               the functions, the u64 constants, then the records of each function in turn
 *     function  u64 address, u64 stack size, u64 records
 *     record    u64 id, u32 pc, u16 reserved, u16 locations; the locations; padding to 8;
 *               u16 reserved, u16 live-outs; the live-outs; padding to 8
 *     location  u8 kind, u8 reserved, u16 size, u16 register, u16 reserved, i32 offset
 *     live-out  u16 register, u8 reserved, u8 size */
#ifndef SPKI_STACKMAPS_SECTION_H
#define SPKI_STACKMAPS_SECTION_H

#include "base/byte_order.h"
#include "base/compiler.h"

#include <scopepack/stackmaps.h>

enum { SPKI_LLVM_LOCATION_SIZE = 12, SPKI_LLVM_LIVE_OUT_SIZE = 4, SPKI_LLVM_CONSTANT_SIZE = 8 };

/* Positions, here and below, are offsets into the section. */
typedef struct spki_llvm_table {
    size_t functions, constants, records, end;
    uint32_t function_count, constant_count;
} spki_llvm_table;

/* What an spk_stackmaps is. */
typedef struct SPKI_MAY_ALIAS spki_llvm_section {
    const uint8_t *bytes;
    size_t size;
    bool big_endian;
    spk_stackmap_options options;

    spki_llvm_table table;
    uint32_t next_function; /* of that table */

    bool has_function;
    uint64_t address, stack_size;
    size_t records, records_end;
} spki_llvm_section;

typedef struct spki_llvm_record {
    uint64_t id;
    uint32_t pc;
    uint32_t location_count, live_out_count;
    size_t locations, live_outs, end;
} spki_llvm_record;

/* The caller has checked that the field lies in the section. */
static inline uint64_t spki_llvm_field(const spki_llvm_section *section, size_t at, size_t size) {
    return spki_load_ordered(section->bytes + at, size, section->big_endian);
}

/* False if the record does not fit in the section. */
bool spki_llvm_read_record(const spki_llvm_section *section, size_t at, spki_llvm_record *record);

#endif
