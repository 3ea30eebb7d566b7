/* The hash by which LLVM's profile and coverage formats refer to a name. */
#ifndef SPKI_IO_MD5_H
#define SPKI_IO_MD5_H

#include <scopepack/base.h>

/* The first 8 bytes of the MD5, little-endian. */
uint64_t spki_md5_u64(const void *data, size_t size);

#endif
