/* Units as JSON Lines, one unit a line; docs/text-and-archive.md gives the form. Part of
 * scopepack::tools.
 *
 * A callback or a writer should stop a call by its result. If one leaves by longjmp or an exception
 * instead, the input, the unit and the recorder still work. Closing the input frees what a read
 * held, so the read's allocator must last until then. A write holds no memory while a writer
 * of yours runs, and so decodes a long list again for each 16 KiB of its text. */
#ifndef SCOPEPACK_TEXT_H
#define SCOPEPACK_TEXT_H

#include <scopepack/archive.h>
#include <scopepack/input.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Takes a unit that is recorded but not yet finished. `info` is valid only during the call. To stop
 * the reading, fill in `error`, which is never null, and return its status. */
typedef spk_status spk_unit_callback(void *context, const spk_unit_info *info,
                                     spk_recorder *recorder, spk_error *error);

/* Records each line with `recorder`, which it resets first, and calls `take`. It stops at the first
 * failure, and `error` has the line. A null `take` is SPK_ERROR_MISUSE.
 *
 * jansson parses each line into a tree that can take 75 times the line's size, and that does not
 * come from `allocator`. A program that reads untrusted text caps it with json_set_alloc_funcs. */
SPK_API spk_status spk_text_read(spk_input *input, spk_recorder *recorder, spk_unit_callback *take,
                                 void *context, const spk_allocator *allocator, spk_error *error);

/* Each writes one line in canonical form, as it goes: its memory is that of the longest list. After
 * a failure the line is unfinished. `info` is as for spk_archive_add: it may be null, and its
 * methods may come in any order. Bytes of a name that are not UTF-8 become U+FFFD.
 *
 * A site that does not exist is SPK_ERROR_UNAVAILABLE, and one whose nodes the recorder would
 * refuse (see spk_verify) is SPK_ERROR_BAD_INPUT. A null unit or writer is SPK_ERROR_MISUSE. */
SPK_API spk_status spk_text_write_unit(const spk_unit *unit, const spk_unit_info *info,
                                       const spk_writer *writer, const spk_allocator *allocator,
                                       spk_error *error);
SPK_API spk_status spk_text_write_site(const spk_unit *unit, uint32_t site,
                                       const spk_writer *writer, const spk_allocator *allocator,
                                       spk_error *error);

#ifdef __cplusplus
}
#endif
#endif
