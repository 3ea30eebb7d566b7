/* The bytes of a file, inflated if it is gzipped. gzread is not used, since it drops without a word
 * whatever follows the gzip data. */
#ifndef SPKI_IO_FILE_H
#define SPKI_IO_FILE_H

#include <scopepack/base.h>

typedef struct spki_file spki_file;

/* A path of "-" is standard input. On failure `*file` is null. */
spk_status spki_file_open(spki_file **file, const char *path, const spk_allocator *allocator,
                          spk_error *error);
void spki_file_close(spki_file *file, const spk_allocator *allocator); /* accepts null */

/* Returns how many bytes it gave, or 0 at the end. A failure goes in `error`, whose status must
 * arrive as SPK_OK. */
size_t spki_file_read(spki_file *file, void *into, unsigned room, spk_error *error);

/* In bytes as they are stored. The size is 0 if it is unknown. */
uint64_t spki_file_position(const spki_file *file);
uint64_t spki_file_size(const spki_file *file);

#endif
