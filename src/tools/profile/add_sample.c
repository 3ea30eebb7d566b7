/* From a pc in compiled code to counts under its inline chain. */
#include "base/sized.h"
#include "profile/model.h"

#include <inttypes.h>

/* A unit may have GC maps alone. A sample in it must not cost a walk over all its sites. */
enum { MAX_SITES_SEARCHED = 4096 };

static bool has_frames(const spk_unit *unit, uint32_t site) {
    return spk_read_chain(unit, site, NULL, 0) > 0;
}

static uint32_t first_with_frames(const spk_unit *unit, uint32_t start) {
    uint32_t count = spk_site_count(unit);
    for (uint32_t site = start; site < count && site - start < MAX_SITES_SEARCHED; site++) {
        if (has_frames(unit, site)) {
            return site;
        }
    }
    return SPK_NO_SITE;
}

static uint32_t with_frames_at_or_before(const spk_unit *unit, uint32_t pc) {
    uint32_t end = pc < UINT32_MAX ? spk_find_site_at_or_after(unit, pc + 1) : SPK_NO_SITE;
    end = end == SPK_NO_SITE ? spk_site_count(unit) : end;
    for (uint32_t site = end; site-- > 0 && end - site <= MAX_SITES_SEARCHED;) {
        if (has_frames(unit, site)) {
            /* Of the sites that share its pc, the first is wanted. */
            int64_t found = spk_site_pc(unit, site);
            return found == SPK_NO_PC
                       ? SPK_NO_SITE
                       : first_with_frames(unit, spk_find_site(unit, (uint32_t)found));
        }
    }
    return SPK_NO_SITE;
}

static uint32_t clamp_line(int64_t line) {
    if (line < 0) {
        return 0;
    }
    return line > SPK_MAX_LINE_OFFSET ? SPK_MAX_LINE_OFFSET : (uint32_t)line;
}

/* Moves `*samples` into the frame's function, and `*location` from the caller's line to its own. */
static spk_status enter_frame(spk_profile *profile, const spk_profile_host *host, spk_call call,
                              spk_samples **samples, spk_location *location, spk_error *error) {
    char default_name[sizeof "method 4294967295"];
    snprintf(default_name, sizeof default_name, "method %" PRIu32, call.method);
    spk_call_site site = {default_name, {clamp_line(call.position), 0}};
    if (host->describe && !host->describe(host->context, call, &site)) {
        return spki_fail(error, SPK_ERROR_HOST, "the host's `describe` failed for %s",
                         default_name);
    }
    if (!site.name || !*site.name) {
        return spki_fail(error, SPK_ERROR_MISUSE, "the host's `describe` gave %s no name",
                         default_name);
    }
    spk_status status = *samples ? spk_samples_add_callee(*samples, *location, site.name, samples)
                                 : spk_profile_add_function(profile, site.name, samples);
    *location = (spk_location){clamp_line(site.location.line), site.location.discriminator};
    return status == SPK_OK ? SPK_OK : spki_fail_memory(error);
}

static spk_status add_under_chain(spk_profile *profile, const spk_profile_host *host,
                                  const spk_call *chain, size_t depth, uint64_t count,
                                  spk_error *error) {
    spk_samples *samples = NULL;
    spk_location location = {0, 0};
    while (depth > 0) {
        spk_status status = enter_frame(profile, host, chain[--depth], &samples, &location, error);
        if (status != SPK_OK) {
            return status;
        }
    }
    spk_status status = spk_samples_add_body(samples, location, count, 1);
    if (status == SPK_ERROR_MEMORY) {
        return spki_fail_memory(error);
    }
    for (; samples; samples = samples->caller) {
        if (spk_samples_add_total(samples, count, 1) != SPK_OK) {
            status = SPK_ERROR_LIMIT;
        }
    }
    return status == SPK_OK ? SPK_OK : spki_fail(error, status, "a count stopped at 2^64 - 1");
}

spk_status spk_profile_add_sample(spk_profile *profile, const spk_unit *unit, uint32_t pc,
                                  uint64_t count, const spk_profile_host *given_host,
                                  spk_error *error) {
    if (!profile) {
        return spki_fail_memory(error);
    }
    spk_profile_host host;
    spk_status status = SPKI_TAKE_SIZED(spk_profile_host, &host, given_host, error);
    if (status != SPK_OK) {
        return status;
    }
    if (host.match > SPK_SITE_AT_OR_BEFORE) {
        return spki_fail(error, SPK_ERROR_MISUSE, "`match` is not an spk_site_match");
    }
    if (spki_has_contexts(profile)) {
        return spki_fail(error, SPK_ERROR_MISUSE, "a profile with contexts cannot take a sample");
    }
    bool after = host.match == SPK_SITE_AT_OR_AFTER;
    uint32_t site = after ? first_with_frames(unit, spk_find_site_at_or_after(unit, pc))
                          : with_frames_at_or_before(unit, pc);
    spk_call chain[SPK_MAX_FRAMES];
    size_t depth = spk_read_chain(unit, site, chain, SPK_MAX_FRAMES);
    if (depth == 0) {
        return spki_fail(error, SPK_ERROR_UNAVAILABLE,
                         "found no site with frames at or %s pc %" PRIu32,
                         after ? "after" : "before", pc);
    }
    return add_under_chain(profile, &host, chain, depth, count, error);
}
