/* Reads a capture of a HotSpot JVM's debug info, as libscopepack_hotspot.so writes it, into the
 * recorder. docs/hotspot.md gives the format. Part of scopepack::tools. */
#ifndef SCOPEPACK_HOTSPOT_H
#define SCOPEPACK_HOTSPOT_H

#include <scopepack/text.h>

/* The host type of a vector. HotSpot does not record its width. */
#define SPK_HOTSPOT_VECTOR 32

/* Bits of an object node's tag. */
#define SPK_HOTSPOT_BOX 1U      /* an Integer or the like, which may have to come from a cache */
#define SPK_HOTSPOT_NOT_ROOT 2U /* only a select leads to it */

#ifdef __cplusplus
extern "C" {
#endif

/* As spk_text_read, with one unit for each compiled method, and one that `is_stub` for each other
 * piece of code. A method's `native_size` is the size of HotSpot's three sections. No byte of the
 * capture is trusted. A release other than 17, 21 and 25 is SPK_ERROR_UNSUPPORTED.
 *
 * An SPK_WORD value is 4 bytes wide: say so in `spk_machine.types` before you deoptimize.
 *
 * A JVM that was killed may leave half a line at the end. That is no failure: `*cut_line` gets the
 * line's number, and otherwise 0. If `cut_line` is null, it is SPK_ERROR_BAD_INPUT. */
SPK_API spk_status spk_hotspot_read(spk_input *input, spk_recorder *recorder,
                                    spk_unit_callback *take, void *context, uint64_t *cut_line,
                                    const spk_allocator *allocator, spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
