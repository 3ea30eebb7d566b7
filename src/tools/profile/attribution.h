/* From sampled addresses to a profile, through an archive that says where its units lay. */
#ifndef SPKI_PROFILE_ATTRIBUTION_H
#define SPKI_PROFILE_ATTRIBUTION_H

#include "profile/code_map.h"

#include <scopepack/archive.h>
#include <scopepack/profile.h>

/* Start from zeros, and set the first four fields. */
typedef struct spki_attribution {
    spk_profile *profile;
    spk_archive *archive;
    spk_site_match match;
    bool ignores_times;

    uint64_t samples[SPKI_CODE_ANSWER_COUNT]; /* how many had each spki_code_answer */

    spki_code_map code;
    SPKI_ARRAY(int64_t) outermost_methods; /* for each range; -1 if its unit has no frames */
    SPKI_ARRAY(char) name;
} spki_attribution;

/* Reads the archive. SPK_ERROR_BAD_INPUT if no unit has a code address. Whatever the result, call
 * spki_attribution_end, before the profile is destroyed. */
spk_status spki_attribution_begin(spki_attribution *attribution, spk_error *error);
spk_status spki_attribute_samples(spki_attribution *attribution, spk_input *samples,
                                  spk_error *error);
void spki_attribution_end(spki_attribution *attribution);

#endif
