/* An ELF file in memory, through libelf. */
#ifndef SPK_ELF_ELF_FILE_H
#define SPK_ELF_ELF_FILE_H

#include <gelf.h>
#include <scopepack/base.h>

typedef struct spk_elf {
    Elf *handle;
    size_t size;
    size_t names_index; /* of the section that holds the sections' names */
    bool big_endian;
    bool is_64_bit;
    bool linked; /* a program or a shared library, not an object file */
} spk_elf;

/* `image` is never written to, and must outlive `elf`. After a failure there is nothing to close.
 */
spk_status spk_elf_open(spk_elf *elf, const void *image, size_t size, spk_error *error);
void spk_elf_close(spk_elf *elf);

/* Reports libelf's last error. Returns SPK_ERROR_BAD_INPUT. */
spk_status spk_elf_damaged(spk_error *error);

typedef struct spk_elf_section {
    size_t index;
    uint64_t address;
    spk_bytes bytes; /* in the image */
} spk_elf_section;

typedef spk_status spk_elf_visitor(void *context, const spk_elf_section *section, spk_error *error);

/* Visits each section of that name, until one fails. If there is none, it is SPK_ERROR_BAD_INPUT,
 * and the message ends with `advice`. */
spk_status spk_elf_visit_sections(const spk_elf *elf, const char *name, const char *advice,
                                  spk_elf_visitor *visit, void *context, spk_error *error);

#endif
