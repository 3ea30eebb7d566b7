/* LLVM's stack maps, from an ELF file to an archive. Part of scopepack::tools. */
#ifndef SCOPEPACK_STACKMAPS_ELF_H
#define SCOPEPACK_STACKMAPS_ELF_H

#include <scopepack/archive.h>
#include <scopepack/stackmaps.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Adds a unit for each function of an object, a program or a shared library. The unit, and its
 * method 0, get the function's name, or its address in hexadecimal if it has no symbol.
 *
 * `options` may be null. The byte order is the file's, and so is the pointer size unless it is
 * given. Without `unwind`, steps come from the file's .eh_frame. `recorder` is reset before each
 * unit. After a failure the units before it stay in `archive`. libelf and libdw take their own
 * memory from malloc.
 *
 * This call holds memory while it runs, so its callbacks, and the archive's writer, must return.
 * Relocations that it cannot apply are SPK_ERROR_UNSUPPORTED. */
SPK_API spk_status spk_stackmaps_import_elf(const void *image, size_t size,
                                            const spk_stackmap_options *options,
                                            spk_recorder *recorder, spk_archive_writer *archive,
                                            const spk_allocator *allocator, spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
