#include "elf/symbols.h"

#include "base/error.h"

#include <limits.h>
#include <stdlib.h>

/* Section types that libelf cannot decode. */
enum { SECTION_CREL = 0x40000014, SECTION_ANDROID_REL = 0x60000001, SECTION_ANDROID_RELA };

/* Functions and relocations both start with their position. */
static int compare_positions(const void *first, const void *second) {
    const spki_elf_position *a = first;
    const spki_elf_position *b = second;
    if (a->section != b->section) {
        return a->section < b->section ? -1 : 1;
    }
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int compare_functions(const void *first, const void *second) {
    const spki_elf_function *a = first;
    const spki_elf_function *b = second;
    int order = compare_positions(a, b);
    return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static const void *find_position(spki_elf_position position, const void *items, size_t count,
                                 size_t item_size) {
    return count ? bsearch(&position, items, count, item_size, compare_positions) : NULL;
}

static Elf_Data *data_of(const spki_elf *elf, size_t section) {
    return elf_getdata(elf_getscn(elf->handle, section), NULL);
}

/* Prefers a name that has a size, then one that is not local, then the first. */
static uint64_t rank_of(const GElf_Sym *symbol, size_t index) {
    return (uint64_t)(symbol->st_size == 0) << 33 |
           (uint64_t)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 32 | index;
}

/* Gives the symbol a name only if it is a function's. False if the file is damaged. */
static bool read_symbol(const spki_elf_symbols *symbols, size_t table, size_t index,
                        spki_elf_function *function) {
    const spki_elf *elf = symbols->elf;
    Elf_Data *extended =
        symbols->extended_indexes && !elf->linked ? data_of(elf, symbols->extended_indexes) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf32_Word section = 0;
    if (index > INT_MAX || !gelf_getshdr(elf_getscn(elf->handle, table), &header) ||
        !gelf_getsymshndx(data_of(elf, table), extended, (int)index, &symbol, &section)) {
        return false;
    }
    section = symbol.st_shndx == SHN_XINDEX ? section : symbol.st_shndx;
    *function = (spki_elf_function){.position = {elf->linked ? 0 : section, symbol.st_value},
                                    .size = symbol.st_size,
                                    .rank = rank_of(&symbol, index)};
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) {
        return true;
    }
    function->name = elf_strptr(elf->handle, header.sh_link, symbol.st_name);
    return function->name != NULL;
}

static spk_status read_functions(spki_elf_symbols *symbols, size_t table, size_t count,
                                 spk_error *error) {
    for (size_t i = 0; i < count; i++) {
        spki_elf_function function;
        if (!read_symbol(symbols, table, i, &function)) {
            return spki_elf_damaged(error);
        }
        if (function.name && !SPKI_PUSH(symbols->allocator, symbols->functions, function)) {
            return spki_fail_memory(error);
        }
    }
    return SPK_OK;
}

static spk_status read_relocations(spki_elf_symbols *symbols, size_t section,
                                   const GElf_Shdr *header, size_t count, spk_error *error) {
    Elf_Data *data = data_of(symbols->elf, section);
    bool addend_in_field = header->sh_type == SHT_REL;
    for (size_t i = 0; i < count; i++) {
        GElf_Rel plain = {0};
        GElf_Rela entry = {0};
        if (addend_in_field ? !gelf_getrel(data, (int)i, &plain)
                            : !gelf_getrela(data, (int)i, &entry)) {
            return spki_elf_damaged(error);
        }
        if (addend_in_field) {
            entry = (GElf_Rela){plain.r_offset, plain.r_info, 0};
        }
        spki_elf_relocation relocation = {
            {symbols->elf->linked ? 0 : header->sh_info, entry.r_offset},
            header->sh_link,
            (size_t)GELF_R_SYM(entry.r_info),
            (uint64_t)entry.r_addend,
            addend_in_field};
        if (!SPKI_PUSH(symbols->allocator, symbols->relocations, relocation)) {
            return spki_fail_memory(error);
        }
    }
    return SPK_OK;
}

/* The size of an entry, or 0 for a section that is of no use here. Of a linked file's relocations,
 * only those that are loaded have yet to be applied. */
static size_t entry_size_of(const spki_elf *elf, const GElf_Shdr *header) {
    bool pending = !elf->linked || header->sh_flags & SHF_ALLOC;
    switch (header->sh_type) {
    case SHT_SYMTAB:
    case SHT_DYNSYM: return gelf_fsize(elf->handle, ELF_T_SYM, 1, EV_CURRENT);
    case SHT_REL: return pending ? gelf_fsize(elf->handle, ELF_T_REL, 1, EV_CURRENT) : 0;
    case SHT_RELA: return pending ? gelf_fsize(elf->handle, ELF_T_RELA, 1, EV_CURRENT) : 0;
    default: return 0;
    }
}

static spk_status read_tables(spki_elf_symbols *symbols, spk_error *error) {
    const spki_elf *elf = symbols->elf;
    size_t room = elf->size; /* sections that overlap would let a small file cost much */
    spk_status status = SPK_OK;
    for (Elf_Scn *scan = NULL; status == SPK_OK && (scan = elf_nextscn(elf->handle, scan));) {
        GElf_Shdr header;
        if (!gelf_getshdr(scan, &header)) {
            return spki_elf_damaged(error);
        }
        if (header.sh_type == SECTION_CREL) {
            symbols->unread = "compact relocations (--crel)";
        } else if (header.sh_type == SECTION_ANDROID_REL ||
                   header.sh_type == SECTION_ANDROID_RELA) {
            symbols->unread = "Android's packed relocations (--pack-dyn-relocs=android)";
        }
        size_t entry_size = entry_size_of(elf, &header);
        if (entry_size == 0) {
            continue;
        }
        if (header.sh_size > room || header.sh_size / entry_size > INT_MAX) {
            return spki_elf_damaged(error);
        }
        room -= (size_t)header.sh_size;
        size_t count = (size_t)header.sh_size / entry_size;
        status = header.sh_type == SHT_REL || header.sh_type == SHT_RELA
                     ? read_relocations(symbols, elf_ndxscn(scan), &header, count, error)
                     : read_functions(symbols, elf_ndxscn(scan), count, error);
    }
    return status;
}

static void keep_one_name_for_each_function(spki_elf_symbols *symbols) {
    spki_elf_function *functions = symbols->functions.items;
    qsort(functions, symbols->functions.count, sizeof *functions, compare_functions);
    size_t kept = 1;
    for (size_t i = 1; i < symbols->functions.count; i++) {
        if (compare_positions(&functions[i], &functions[kept - 1]) != 0) {
            functions[kept++] = functions[i];
        }
    }
    symbols->functions.count = kept;
}

spk_status spki_elf_read_symbols(spki_elf_symbols *symbols, const spki_elf *elf,
                                 const spk_allocator *allocator, spk_error *error) {
    *symbols = (spki_elf_symbols){.elf = elf, .allocator = allocator};
    for (Elf_Scn *scan = NULL; (scan = elf_nextscn(elf->handle, scan));) {
        GElf_Shdr header;
        if (gelf_getshdr(scan, &header) && header.sh_type == SHT_SYMTAB_SHNDX) {
            symbols->extended_indexes = elf_ndxscn(scan);
        }
    }
    spk_status status = read_tables(symbols, error);
    if (status == SPK_OK && symbols->functions.count) {
        keep_one_name_for_each_function(symbols);
    }
    if (status == SPK_OK && symbols->relocations.count) {
        qsort(symbols->relocations.items, symbols->relocations.count, sizeof(spki_elf_relocation),
              compare_positions);
    }
    return status;
}

void spki_elf_release_symbols(spki_elf_symbols *symbols) {
    SPKI_RELEASE_ARRAY(symbols->allocator, symbols->functions);
    SPKI_RELEASE_ARRAY(symbols->allocator, symbols->relocations);
}

static spki_elf_position position_of_field(const spki_elf_symbols *symbols,
                                           const spki_elf_section *section, uint64_t offset) {
    return symbols->elf->linked ? (spki_elf_position){0, section->address + offset}
                                : (spki_elf_position){section->index, offset};
}

static size_t count_relocations_before(const spki_elf_symbols *symbols, spki_elf_position end) {
    size_t low = 0;
    for (size_t high = symbols->relocations.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_positions(&symbols->relocations.items[middle], &end) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

size_t spki_elf_count_relocations(const spki_elf_symbols *symbols, const spki_elf_section *section,
                                  uint64_t offset, uint64_t size) {
    return count_relocations_before(symbols, position_of_field(symbols, section, offset + size)) -
           count_relocations_before(symbols, position_of_field(symbols, section, offset));
}

spk_status spki_elf_function_at(const spki_elf_symbols *symbols, const spki_elf_section *section,
                                uint64_t offset, uint64_t stored, spki_elf_function *function,
                                spk_error *error) {
    spki_elf_position field = position_of_field(symbols, section, offset);
    const spki_elf_relocation *relocation = find_position(
        field, symbols->relocations.items, symbols->relocations.count, sizeof *relocation);
    if (!relocation && symbols->unread && (stored == 0 || !symbols->elf->linked)) {
        return spki_fail(error, SPK_ERROR_UNSUPPORTED,
                         "a function's address is in %s, which cannot be read; build without them",
                         symbols->unread);
    }
    spki_elf_position target = {0, stored};
    if (relocation) {
        /* With no symbol, it is relative to where the file is loaded. */
        *function = (spki_elf_function){0};
        if (relocation->symbol &&
            !read_symbol(symbols, relocation->symbol_table, relocation->symbol, function)) {
            return spki_elf_damaged(error);
        }
        uint64_t addend = relocation->addend_in_field ? stored : relocation->addend;
        if (function->name && addend == 0) {
            return SPK_OK;
        }
        target =
            (spki_elf_position){function->position.section, function->position.offset + addend};
    }
    const spki_elf_function *named =
        find_position(target, symbols->functions.items, symbols->functions.count, sizeof *named);
    *function = named ? *named : (spki_elf_function){.position = target};
    return SPK_OK;
}
