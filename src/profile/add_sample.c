/* From a pc in compiled code to counts under its inline chain. */
#include "profile/model.h"

#include <inttypes.h>

static uint32_t clamp_line(int64_t line) {
    if (line < 0) {
        return 0;
    }
    return line > SPK_MAX_LINE_OFFSET ? SPK_MAX_LINE_OFFSET : (uint32_t)line;
}

/* Moves `*samples` into the frame's function, and `*location` from the caller's line to its own. */
static spk_status enter_frame(spk_profile *profile, const spk_profile_host *host, spk_call call,
                              spk_samples **samples, spk_location *location) {
    char default_name[sizeof "method 4294967295"];
    snprintf(default_name, sizeof default_name, "method %" PRIu32, call.method);
    spk_call_site site = {default_name, {clamp_line(call.position), 0}};
    if (host->describe && !host->describe(host->context, call, &site)) {
        return SPK_ERROR_HOST;
    }
    spk_status status = *samples ? spk_samples_add_callee(*samples, *location, site.name, samples)
                                 : spk_profile_add_function(profile, site.name, samples);
    *location = (spk_location){clamp_line(site.location.line), site.location.discriminator};
    return status;
}

spk_status spk_profile_add_sample(spk_profile *profile, const spk_unit *unit, uint32_t pc,
                                  uint64_t count, const spk_profile_host *given_host) {
    spk_profile_host host = {0};
    if (given_host) {
        spk_copy_sized(&host, sizeof host, given_host);
    }
    if (host.match > SPK_SITE_AT_OR_BEFORE) {
        return SPK_ERROR_MISUSE;
    }
    uint32_t site = host.match == SPK_SITE_AT_OR_AFTER ? spk_find_site_at_or_after(unit, pc)
                                                       : spk_find_site_at_or_before(unit, pc);
    spk_call chain[SPK_MAX_FRAMES];
    size_t depth = spk_read_chain(unit, site, chain, SPK_MAX_FRAMES);
    if (depth == 0) {
        return SPK_ERROR_UNAVAILABLE;
    }

    spk_samples *samples = NULL;
    spk_location location = {0, 0};
    while (depth > 0) {
        spk_status status = enter_frame(profile, &host, chain[--depth], &samples, &location);
        if (status != SPK_OK) {
            return status;
        }
    }
    spk_status status = spk_samples_add_body(samples, location, count, 1);
    for (; samples && status != SPK_ERROR_MEMORY; samples = samples->caller) {
        if (spk_samples_add_total(samples, count, 1) != SPK_OK) {
            status = SPK_ERROR_LIMIT;
        }
    }
    return status;
}
