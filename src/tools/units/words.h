/* The text form's word for each number of the model. */
#ifndef SPKI_UNITS_WORDS_H
#define SPKI_UNITS_WORDS_H

#include <scopepack/value.h>

/* Past this magnitude a JSON integer loses bits in most parsers, so the text form uses hex. */
#define SPKI_EXACT_INTEGERS ((int64_t)1 << 53)

/* Indexed by spk_kind, spk_type, spk_op and spk_root_kind. Dead values and plain roots have no
 * word, and are null here. */
extern const char *const spki_kind_words[SPK_MARKER + 1];
extern const char *const spki_type_words[SPK_V512 + 1];
extern const char *const spki_op_words[SPK_OP_PIECES + 1];
extern const char *const spki_root_words[SPK_ROOT_SAVED + 1];

#endif
