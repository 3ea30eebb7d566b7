/* An ELF file in memory, through libelf. */
#ifndef SPKI_ELF_ELF_FILE_H
#define SPKI_ELF_ELF_FILE_H

#include <gelf.h>
#include <scopepack/base.h>

typedef struct spki_elf {
    Elf *handle;
    const uint8_t *image;
    size_t size;
    size_t names_index; /* of the section that holds the sections' names */
    uint16_t machine;
    bool big_endian;
    bool is_64_bit;
    bool linked; /* a program or a shared library, not an object file */
} spki_elf;

/* `image` is never written to, and must outlive `elf`. After a failure there is nothing
 * to close. */
spk_status spki_elf_open(spki_elf *elf, const void *image, size_t size, spk_error *error);
void spki_elf_close(spki_elf *elf);

/* Reports libelf's last error. Returns SPK_ERROR_BAD_INPUT. */
spk_status spki_elf_damaged(spk_error *error);

typedef struct spki_elf_section {
    size_t index;
    uint64_t address;
    spk_bytes bytes; /* in the image */
} spki_elf_section;

typedef spk_status spki_elf_visitor(void *context, const spki_elf_section *section,
                                    spk_error *error);

/* Visits each section of that name, until one fails. If there is none, it is SPK_ERROR_BAD_INPUT,
 * and the message ends with `advice`. */
spk_status spki_elf_visit_sections(const spki_elf *elf, const char *name, const char *advice,
                                   spki_elf_visitor *visit, void *context, spk_error *error);

#endif
