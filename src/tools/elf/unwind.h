/* The rows of an ELF file's .eh_frame, through libdw. */
#ifndef SPKI_ELF_UNWIND_H
#define SPKI_ELF_UNWIND_H

#include "elf/symbols.h"

#include <elfutils/libdw.h>
#include <scopepack/stackmaps.h>

typedef struct spki_elf_unwind {
    const spki_elf_symbols *symbols;
    Dwarf_CFI *table; /* null if the file has none that can be used */

    /* Of an object file: a copy in which the table says where each function is. */
    uint8_t *placed_image;
    Elf *placed;

    /* The last row, since finding one runs its function's whole program. */
    Dwarf_Addr start, end;
    spk_unwind_row row;
    bool is_known;
} spki_elf_unwind;

/* A table that is missing or damaged is no failure: it has no rows. Close it after a
 * failure too. */
spk_status spki_elf_open_unwind(spki_elf_unwind *unwind, const spki_elf_symbols *symbols,
                                spk_error *error);
void spki_elf_close_unwind(spki_elf_unwind *unwind);

/* False if the instruction has no row, or one that a step cannot express. */
bool spki_elf_unwind_row(spki_elf_unwind *unwind, spki_elf_position instruction,
                         spk_unwind_row *row);

#endif
