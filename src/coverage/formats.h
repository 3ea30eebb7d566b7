/* LLVM's formats. Each file holds the writer and the reader of one; docs/coverage.md has the bytes.
 */
#ifndef SPK_COVERAGE_FORMATS_H
#define SPK_COVERAGE_FORMATS_H

#include "coverage/bytes.h"
#include "coverage/model.h"

#define SPK_NAMES_SECTION "__llvm_prf_names"
#define SPK_UNITS_SECTION "__llvm_covmap"
#define SPK_FUNCTIONS_SECTION "__llvm_covfun"

#define SPK_IR_PROFILE_MESSAGE                                                                     \
    "the profile counts IR blocks, not source regions; build with -fprofile-instr-generate"

/* ---- mapping.c: the views, expressions and regions of one function ---- */

/* The function has been evaluated. */
void spk_encode_mapping(spk_byte_builder *out, const spk_coverage_function *function);

/* Fills a new function. `paths` are those of its unit. A failure latches in the coverage. */
bool spk_decode_mapping(spk_byte_reader in, const char *const *paths, size_t path_count,
                        spk_coverage_function *function);

/* Whether it is what clang writes, with a hash of 0, for a function that a unit does not use. */
bool spk_mapping_is_dummy(spk_byte_reader in);

/* ---- indexed_counts.c ---- */

void spk_encode_indexed_counts(spk_byte_builder *out, const spk_coverage *coverage);
bool spk_is_indexed_profile(const void *bytes, size_t size);
spk_status spk_decode_indexed_counts(spk_coverage *coverage, const void *bytes, size_t size,
                                     spk_error *error);

#endif
