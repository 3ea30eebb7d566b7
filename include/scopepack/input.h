/* A file to read: plain or gzipped, standard input, or bytes in memory. The readers of text in the
 * tools library (scopepack::tools) all take one, and give SPK_ERROR_MISUSE for a null one.
 *
 * Text is UTF-8, and its lines end in LF or CRLF. A gzipped file may have several members, and
 * zeros after them; any other bytes there are SPK_ERROR_BAD_INPUT. */
#ifndef SCOPEPACK_INPUT_H
#define SCOPEPACK_INPUT_H

#include <scopepack/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Without its line ending. A longer line is SPK_ERROR_LIMIT. */
#define SPK_MAX_LINE_BYTES 67108864U

typedef struct spk_input spk_input;

/* A path of "-" is standard input. On failure `*input` is null. zlib's own buffers come from
 * malloc, and all else from `allocator`. A null `input` or `path` is SPK_ERROR_MISUSE. */
SPK_API spk_status spk_input_open(spk_input **input, const char *path,
                                  const spk_allocator *allocator, spk_error *error);

/* The bytes are not gzipped, and must outlive the input. */
SPK_API spk_status spk_input_open_memory(spk_input **input, const void *data, size_t size,
                                         const spk_allocator *allocator, spk_error *error);

/* Accepts null. */
SPK_API void spk_input_close(spk_input *input);

/* Called now and then during reads, with bytes of the file. `total` is 0 if it is unknown.
 *
 * It may leave by longjmp, as a way to cancel. The input is then whole, and is closed as usual. The
 * call that was reading says what becomes of its own work. */
typedef void spk_progress_callback(void *context, uint64_t done, uint64_t total);
SPK_API void spk_input_on_progress(spk_input *input, spk_progress_callback *report, void *context);

#ifdef __cplusplus
}
#endif
#endif
