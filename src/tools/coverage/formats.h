/* LLVM's formats. Each file holds the writer and the reader of one; docs/coverage.md has
 * the bytes. */
#ifndef SPKI_COVERAGE_FORMATS_H
#define SPKI_COVERAGE_FORMATS_H

#include "coverage/bytes.h"
#include "coverage/model.h"

#define SPKI_NAMES_SECTION "__llvm_prf_names"
#define SPKI_CORRELATED_NAMES_SECTION "__llvm_covnames" /* with -profile-correlate=binary */
#define SPKI_UNITS_SECTION "__llvm_covmap"
#define SPKI_FUNCTIONS_SECTION "__llvm_covfun"

#define SPKI_IR_PROFILE_MESSAGE                                                                    \
    "the profile counts IR blocks, not source regions; build with -fprofile-instr-generate"

/* ---- mapping.c: the views, expressions and regions of one function ---- */

/* The function has been evaluated. */
void spki_encode_mapping(spki_byte_builder *out, const spk_coverage_function *function);

/* Fills a new function. `paths` are those of its unit. A failure latches in the coverage. */
bool spki_decode_mapping(spki_byte_reader in, const char *const *paths, size_t path_count,
                         spk_coverage_function *function);

/* Whether it is what clang writes, with a hash of 0, for a function that a unit does not use. */
bool spki_mapping_is_dummy(spki_byte_reader in);

/* ---- indexed_counts.c ---- */

void spki_encode_indexed_counts(spki_byte_builder *out, const spk_coverage *coverage);
bool spki_is_indexed_profile(const void *bytes, size_t size);
spk_status spki_decode_indexed_counts(spk_coverage *coverage, const void *bytes, size_t size,
                                      spk_error *error);

#endif
