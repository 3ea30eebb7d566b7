/* From sampled addresses to a profile, through an archive that says where its units lay. */
#ifndef SPK_PROFILE_ATTRIBUTION_H
#define SPK_PROFILE_ATTRIBUTION_H

#include "profile/code_map.h"

#include <scopepack/archive.h>
#include <scopepack/profile.h>

/* Start from zeros, and set the first four fields. */
typedef struct spk_attribution {
    spk_profile *profile;
    spk_archive *archive;
    spk_site_match match;
    bool ignores_times;

    uint64_t samples[SPK_CODE_ANSWER_COUNT]; /* how many had each spk_code_answer */

    spk_code_map code;
    SPK_ARRAY(int64_t) outermost_methods; /* for each range; -1 if its unit has no frames */
    SPK_ARRAY(char) name;
} spk_attribution;

/* Reads the archive. SPK_ERROR_BAD_INPUT if no unit has a code address. Whatever the result, call
 * spk_attribution_end, before the profile is destroyed. */
spk_status spk_attribution_begin(spk_attribution *attribution, spk_error *error);
spk_status spk_attribute_samples(spk_attribution *attribution, spk_input *samples,
                                 spk_error *error);
void spk_attribution_end(spk_attribution *attribution);

#endif
