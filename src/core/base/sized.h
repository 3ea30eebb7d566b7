/* Takes in the structs that callers lead with `struct_size`. */
#ifndef SPKI_BASE_SIZED_H
#define SPKI_BASE_SIZED_H

#include "base/error.h"
#include "base/memory.h"

#include <string.h>

/* The last field that each struct had in the FIRST release. These never change: a program that was
 * built against that release must go on working when a struct has grown. */
#define SPKI_FIRST_END_spk_check_options min_difference
#define SPKI_FIRST_END_spk_coverage_options reserved
#define SPKI_FIRST_END_spk_exit_options slot_of
#define SPKI_FIRST_END_spk_host release
#define SPKI_FIRST_END_spk_machine context
#define SPKI_FIRST_END_spk_profile_host reserved
#define SPKI_FIRST_END_spk_root_visitor decode
#define SPKI_FIRST_END_spk_stackmap_options describe
#define SPKI_FIRST_END_spk_unit_info unload_time
#define SPKI_FIRST_END_spk_walker_options has_frame
#define SPKI_FIRST_END_spk_writer write

#define SPKI_END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

spk_status spki_take_sized(void *ours, size_t our_size, const void *theirs, size_t first_size,
                           const char *type, spk_error *error);

/* Copies `*theirs`; null stands for all zeros. A size that no release had is SPK_ERROR_MISUSE, and
 * leaves `*ours` all zeros. */
#define SPKI_TAKE_SIZED(type, ours, theirs, error)                                                 \
    spki_take_sized(ours, sizeof(type), theirs, SPKI_END_OF(type, SPKI_FIRST_END_##type), #type,   \
                    error)

static inline spk_status spki_take_writer(spk_writer *ours, const spk_writer *theirs,
                                          spk_error *error) {
    spk_status status = SPKI_TAKE_SIZED(spk_writer, ours, theirs, error);
    if (status == SPK_OK && !ours->write) {
        spki_fail(error, SPK_ERROR_MISUSE, "the writer is null, or has no `write`");
        return SPK_ERROR_MISUSE;
    }
    return status;
}

#endif
