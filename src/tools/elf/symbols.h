/* Which function an address field of an ELF file means, before or after relocation. */
#ifndef SPKI_ELF_SYMBOLS_H
#define SPKI_ELF_SYMBOLS_H

#include "base/memory.h"
#include "elf/elf_file.h"

/* An offset into a section of an object file. In a linked file, an address, with a section of 0. */
typedef struct spki_elf_position {
    size_t section;
    uint64_t offset;
} spki_elf_position;

typedef struct spki_elf_function {
    spki_elf_position position;
    const char *name; /* in the image; null if the function has no symbol */
    uint64_t size;
    uint64_t rank; /* of several names for one function, the lowest is used */
} spki_elf_function;

typedef struct spki_elf_relocation {
    spki_elf_position position;
    size_t symbol_table, symbol;
    uint64_t addend;
    bool addend_in_field;
} spki_elf_relocation;

/* Both lists are sorted by position. */
typedef struct spki_elf_symbols {
    const spki_elf *elf;
    const spk_allocator *allocator;
    size_t extended_indexes; /* the section that has symbols' section numbers past 65,279 */
    const char *unread;      /* the name of a form of relocations that is here, and is not read */
    SPKI_ARRAY(spki_elf_function) functions;
    SPKI_ARRAY(spki_elf_relocation) relocations;
} spki_elf_symbols;

/* Release `symbols` after a failure too. */
spk_status spki_elf_read_symbols(spki_elf_symbols *symbols, const spki_elf *elf,
                                 const spk_allocator *allocator, spk_error *error);
void spki_elf_release_symbols(spki_elf_symbols *symbols);

/* How many relocations apply to the `size` bytes at `offset` in `section`. */
size_t spki_elf_count_relocations(const spki_elf_symbols *symbols, const spki_elf_section *section,
                                  uint64_t offset, uint64_t size);

/* For the field at `offset` in `section`, which holds `stored`. */
spk_status spki_elf_function_at(const spki_elf_symbols *symbols, const spki_elf_section *section,
                                uint64_t offset, uint64_t stored, spki_elf_function *function,
                                spk_error *error);

#endif
