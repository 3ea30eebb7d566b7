#include "elf/unwind.h"

#include "base/byte_order.h"
#include "base/error.h"

#include <dwarf.h>
#include <stdlib.h>

/* Past the last vector register of each processor below. */
enum { REGISTER_COUNT = 96 };

/* On these, DWARF's canonical frame address is the caller's stack pointer. */
static bool has_known_frames(const spki_elf *elf) {
    return elf->is_64_bit &&
           (elf->machine == EM_X86_64 || elf->machine == EM_AARCH64 || elf->machine == EM_RISCV);
}

/* ---- Placing an object file's functions ---- */

/* An object's sections all start at 0, so each is taken to be loaded at its offset in the file.
 * False for what is in none of them, as a function that `ld -r` discarded. */
static bool find_address(const spki_elf *elf, spki_elf_position position, uint64_t *address) {
    GElf_Shdr header = {0};
    if (!elf->linked && (position.section == SHN_UNDEF ||
                         !gelf_getshdr(elf_getscn(elf->handle, position.section), &header))) {
        return false;
    }
    *address = header.sh_offset + position.offset;
    return true;
}

/* The size of the field that holds a function's start; 0 unless that is relative to the field.
 * Compilers put its encoding last in the augmentation's data. */
static size_t width_of_start(const Dwarf_CIE *common) {
    const char *letter = strchr(common->augmentation, 'R');
    if (!letter || strpbrk(letter, "PL") || common->augmentation_data_size == 0) {
        return 0;
    }
    switch (common->augmentation_data[common->augmentation_data_size - 1]) {
    case DW_EH_PE_pcrel | DW_EH_PE_sdata4: return 4;
    case DW_EH_PE_pcrel | DW_EH_PE_sdata8: return 8;
    default: return 0;
    }
}

/* Applies the relocation of a function's start. False if its rows may depend on any other. */
static bool place_function(const spki_elf_unwind *unwind, const spki_elf_section *section,
                           const Dwarf_FDE *entry, const Dwarf_CIE *common) {
    const spki_elf_symbols *symbols = unwind->symbols;
    const spki_elf *elf = symbols->elf;
    size_t width = width_of_start(common);
    size_t size = (size_t)(entry->end - entry->start);
    size_t at = (size_t)(entry->start - (const uint8_t *)section->bytes.data);
    size_t most_relocations = strchr(common->augmentation, 'L') ? 2 : 1; /* its handlers' table */
    spki_elf_function function;
    if (width == 0 || width > size || spki_elf_count_relocations(symbols, section, at, 1) != 1 ||
        spki_elf_count_relocations(symbols, section, at, size) > most_relocations ||
        spki_elf_function_at(symbols, section, at, 0, &function, NULL) != SPK_OK) {
        return false;
    }
    uint64_t start;
    if (!find_address(elf, function.position, &start)) {
        start = elf->size; /* where its rows cover no other function */
    }
    uint64_t distance = start - (section->address + at);
    uint8_t *field = unwind->placed_image + (entry->start - elf->image);
    for (size_t i = 0; i < width; i++) {
        field[elf->big_endian ? width - 1 - i : i] = (uint8_t)(distance >> 8 * i);
    }
    return true;
}

static spk_status place_functions(void *context, const spki_elf_section *section,
                                  spk_error *error) {
    (void)error;
    const spki_elf_unwind *unwind = context;
    const unsigned char *identity = unwind->symbols->elf->image;
    Elf_Data data = {.d_buf = (void *)section->bytes.data, .d_size = section->bytes.size};
    Dwarf_CFI_Entry entry, common;
    Dwarf_Off next, after_common;
    int outcome;
    for (Dwarf_Off at = 0;
         (outcome = dwarf_next_cfi(identity, &data, true, at, &next, &entry)) == 0; at = next) {
        if (!dwarf_cfi_cie_p(&entry) &&
            (dwarf_next_cfi(identity, &data, true, entry.fde.CIE_pointer, &after_common, &common) ||
             !dwarf_cfi_cie_p(&common) ||
             !place_function(unwind, section, &entry.fde, &common.cie))) {
            return SPK_ERROR_UNSUPPORTED;
        }
    }
    return outcome > 0 ? SPK_OK : SPK_ERROR_BAD_INPUT;
}

spk_status spki_elf_open_unwind(spki_elf_unwind *unwind, const spki_elf_symbols *symbols,
                                spk_error *error) {
    const spki_elf *elf = symbols->elf;
    *unwind = (spki_elf_unwind){.symbols = symbols};
    if (!has_known_frames(elf)) {
        return SPK_OK;
    }
    if (elf->linked) {
        unwind->table = dwarf_getcfi_elf(elf->handle);
        return SPK_OK;
    }
    unwind->placed_image = spki_allocate(symbols->allocator, elf->size, 1);
    if (!unwind->placed_image) {
        return spki_fail_memory(error);
    }
    memcpy(unwind->placed_image, elf->image, elf->size);
    if (spki_elf_visit_sections(elf, ".eh_frame", "", place_functions, unwind, NULL) == SPK_OK) {
        unwind->placed = elf_memory((char *)unwind->placed_image, elf->size);
        unwind->table = dwarf_getcfi_elf(unwind->placed);
    }
    return SPK_OK;
}

void spki_elf_close_unwind(spki_elf_unwind *unwind) {
    dwarf_cfi_end(unwind->table);
    elf_end(unwind->placed);
    if (unwind->placed_image) {
        spki_release(unwind->symbols->allocator, unwind->placed_image, unwind->symbols->elf->size,
                     1);
    }
}

/* ---- Rows ---- */

typedef enum register_rule { RULE_NOT_SAVED, RULE_SAVED, RULE_OTHER } register_rule;

/* libdw gives each rule as an expression. */
static register_rule read_rule(Dwarf_Frame *frame, int reg, int32_t *offset) {
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(frame, reg, room, &steps, &count) != 0) {
        return RULE_OTHER;
    }
    if (count == 0) {
        return RULE_NOT_SAVED;
    }
    if (count != 2 || steps[0].atom != DW_OP_call_frame_cfa) {
        return RULE_OTHER;
    }
    if (steps[1].atom == DW_OP_stack_value) {
        return RULE_NOT_SAVED; /* it is the stack pointer */
    }
    *offset = (int32_t)steps[1].number;
    return steps[1].atom == DW_OP_plus_uconst && *offset == (int64_t)steps[1].number ? RULE_SAVED
                                                                                     : RULE_OTHER;
}

static bool read_row(Dwarf_Frame *frame, int return_register, spk_unwind_row *row) {
    Dwarf_Op *rule;
    size_t count;
    if (dwarf_frame_cfa(frame, &rule, &count) != 0 || count != 1 || rule->atom != DW_OP_bregx ||
        rule->number >= REGISTER_COUNT || rule->number2 > UINT32_MAX) {
        return false;
    }
    *row = (spk_unwind_row){.step = {.kind = SPK_STEP_FROM_REGISTER,
                                     .reg = (uint16_t)rule->number,
                                     .frame_size = (uint32_t)rule->number2}};
    for (int reg = 0; reg < REGISTER_COUNT; reg++) {
        int32_t offset = 0;
        register_rule found = read_rule(frame, reg, &offset);
        if (found == RULE_OTHER || row->saved_count == SPK_MAX_UNIT_SAVES) {
            return false;
        }
        if (found == RULE_SAVED && reg == return_register) {
            row->step.return_offset = offset;
        } else if (found == RULE_SAVED) {
            row->saved[row->saved_count++] = (spk_saved_register){offset, (uint16_t)reg, 0};
        }
    }
    return row->step.return_offset != 0;
}

bool spki_elf_unwind_row(spki_elf_unwind *unwind, spki_elf_position instruction,
                         spk_unwind_row *row) {
    uint64_t address;
    if (!find_address(unwind->symbols->elf, instruction, &address)) {
        return false;
    }
    if (address < unwind->start || address >= unwind->end) {
        Dwarf_Frame *frame;
        if (!unwind->table || dwarf_cfi_addrframe(unwind->table, address, &frame) != 0) {
            return false;
        }
        /* After DW_CFA_restore_state, libdw reports the start of the row that was remembered. */
        unwind->start = address;
        int return_register = dwarf_frame_info(frame, NULL, &unwind->end, NULL);
        unwind->is_known = read_row(frame, return_register, &unwind->row);
        free(frame);
    }
    *row = unwind->row;
    return unwind->is_known;
}
