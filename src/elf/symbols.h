/* Which function an address field of an ELF file means, before or after relocation. */
#ifndef SPK_ELF_SYMBOLS_H
#define SPK_ELF_SYMBOLS_H

#include "base/memory.h"
#include "elf/elf_file.h"

/* An offset into a section of an object file. In a linked file, an address, with a section of 0. */
typedef struct spk_elf_position {
    size_t section;
    uint64_t offset;
} spk_elf_position;

typedef struct spk_elf_function {
    spk_elf_position position;
    const char *name; /* in the image; null if the function has no symbol */
    uint64_t size;
    uint64_t rank; /* of several names for one function, the lowest is used */
} spk_elf_function;

typedef struct spk_elf_relocation {
    spk_elf_position position;
    size_t symbol_table, symbol;
    uint64_t addend;
    bool addend_in_field;
} spk_elf_relocation;

/* Both lists are sorted by position. */
typedef struct spk_elf_symbols {
    const spk_elf *elf;
    const spk_allocator *allocator;
    size_t extended_indexes; /* the section that has symbols' section numbers past 65,279 */
    SPK_ARRAY(spk_elf_function) functions;
    SPK_ARRAY(spk_elf_relocation) relocations;
} spk_elf_symbols;

/* Release `symbols` after a failure too. */
spk_status spk_elf_read_symbols(spk_elf_symbols *symbols, const spk_elf *elf,
                                const spk_allocator *allocator, spk_error *error);
void spk_elf_release_symbols(spk_elf_symbols *symbols);

/* For the field at `offset` in `section`, which holds `stored`. */
spk_status spk_elf_function_at(const spk_elf_symbols *symbols, const spk_elf_section *section,
                               uint64_t offset, uint64_t stored, spk_elf_function *function,
                               spk_error *error);

#endif
