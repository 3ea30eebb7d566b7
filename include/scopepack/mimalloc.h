/* An allocator on mimalloc, in a library of its own (scopepack::mimalloc), because linking mimalloc
 * into a program replaces that program's malloc. */
#ifndef SCOPEPACK_MIMALLOC_H
#define SCOPEPACK_MIMALLOC_H

#include <scopepack/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Uses the calling thread's default heap at each call, so objects may move between threads. */
SPK_API const spk_allocator *spk_mimalloc_allocator(void);

#ifdef __cplusplus
}
#endif
#endif
