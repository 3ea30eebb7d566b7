/* An archive's units by address and time. */
#ifndef SPKI_PROFILE_CODE_INDEX_H
#define SPKI_PROFILE_CODE_INDEX_H

#include "profile/code_history.h"

#include <scopepack/archive.h>

/* A VM reports new code from a queue, so the code may have run before its load time. */
#define SPKI_LOAD_LATENESS UINT64_C(250000000)

/* Start from zeros, and set `archive` and the first two fields of `history`. */
typedef struct spki_code_index {
    spk_archive *archive;
    spki_code_history history;
    size_t damaged;   /* units that were left out */
    spk_error damage; /* of the first of them */
} spki_code_index;

/* SPK_ERROR_BAD_INPUT if no unit has a code address. Whatever the result, release the history. */
spk_status spki_index_code(spki_code_index *index, spk_error *error);

typedef struct spki_opened_unit {
    size_t number;
    spk_unit_info info;
    spk_unit unit;
} spki_opened_unit;

spk_status spki_open_archived_unit(spk_archive *archive, size_t number, spki_opened_unit *opened,
                                   spk_error *error);

#endif
