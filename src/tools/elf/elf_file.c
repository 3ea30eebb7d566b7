#include "elf/elf_file.h"

#include "base/error.h"

#include <string.h>

spk_status spki_elf_damaged(spk_error *error) {
    int cause = elf_errno();
    return spki_fail(error, SPK_ERROR_BAD_INPUT, "the ELF file is damaged or cut short%s%s",
                     cause ? ": " : "", cause ? elf_errmsg(cause) : "");
}

static spk_status read_header(spki_elf *elf, spk_error *error) {
    GElf_Ehdr header;
    size_t section_count;
    /* libelf shows a file whose section headers were cut off as one that has none. */
    if (!gelf_getehdr(elf->handle, &header) || elf_getshdrnum(elf->handle, &section_count) != 0 ||
        (header.e_shoff != 0 && section_count == 0) ||
        elf_getshdrstrndx(elf->handle, &elf->names_index) != 0) {
        return spki_elf_damaged(error);
    }
    elf->machine = header.e_machine;
    elf->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    elf->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    elf->linked = header.e_type != ET_REL;
    return SPK_OK;
}

spk_status spki_elf_open(spki_elf *elf, const void *image, size_t size, spk_error *error) {
    *elf = (spki_elf){.image = image, .size = size};
    if (!image || size < SELFMAG || memcmp(image, ELFMAG, SELFMAG) != 0) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "not an ELF object, program or shared library");
    }
    elf_version(EV_CURRENT);
    elf->handle = elf_memory((char *)image, size);
    spk_status status = read_header(elf, error);
    if (status != SPK_OK) {
        spki_elf_close(elf);
    }
    return status;
}

void spki_elf_close(spki_elf *elf) {
    elf_end(elf->handle);
    elf->handle = NULL;
}

spk_status spki_elf_visit_sections(const spki_elf *elf, const char *name, const char *advice,
                                   spki_elf_visitor *visit, void *context, spk_error *error) {
    bool found = false;
    size_t room = elf->size; /* sections that overlap would let a small file cost much */
    for (Elf_Scn *scan = NULL; (scan = elf_nextscn(elf->handle, scan));) {
        GElf_Shdr header;
        const char *its_name = gelf_getshdr(scan, &header)
                                   ? elf_strptr(elf->handle, elf->names_index, header.sh_name)
                                   : NULL;
        if (!its_name) {
            return spki_elf_damaged(error);
        }
        if (strcmp(its_name, name) != 0) {
            continue;
        }
        if (header.sh_type == SHT_NOBITS || header.sh_flags & SHF_COMPRESSED) {
            return spki_fail(error, SPK_ERROR_UNSUPPORTED, "the section %s is %s", name,
                             header.sh_type == SHT_NOBITS ? "left out, as in a file of debug info"
                                                          : "compressed");
        }
        const Elf_Data *data = elf_rawdata(scan, NULL);
        if (!data || data->d_size > room) {
            return spki_elf_damaged(error);
        }
        room -= data->d_size;
        found = true;
        spki_elf_section section = {elf_ndxscn(scan), header.sh_addr, {data->d_buf, data->d_size}};
        spk_status status = visit(context, &section, error);
        if (status != SPK_OK) {
            return status;
        }
    }
    return found
               ? SPK_OK
               : spki_fail(error, SPK_ERROR_BAD_INPUT, "there is no %s section: %s", name, advice);
}
