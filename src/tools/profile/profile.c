/* The profile, and its top-level functions. */
#include "profile/model.h"
#include "profile/ranking.h"

#include <string.h>

spk_profile *spk_profile_create(const spk_allocator *allocator) {
    spk_allocator kept = spki_allocator_or_libc(allocator);
    spk_profile *profile = spki_allocate_zeroed(&kept, 1, sizeof *profile);
    if (profile) {
        kept = spki_open_ledger(&profile->ledger, &kept);
        profile->arena.allocator = kept;
        profile->names.arena.allocator = kept;
        profile->contexts.arena.allocator = kept;
        profile->symbols.arena.allocator = kept;
    }
    return profile;
}

void spk_profile_destroy(spk_profile *profile) {
    if (!profile) {
        return;
    }
    spk_allocator allocator = profile->ledger.host;
    spki_close_ledger(&profile->ledger);
    spki_release(&allocator, profile, 1, sizeof *profile);
}

spk_status spki_intern_argument(spk_profile *profile, const char *text, spki_name **name) {
    if (!text || !*text) {
        return SPK_ERROR_MISUSE;
    }
    *name = spki_intern(&profile->names, text, strlen(text));
    return *name ? SPK_OK : SPK_ERROR_MEMORY;
}

spk_status spk_profile_add_name(spk_profile *profile, const char *name) {
    spki_name *interned;
    return profile ? spki_intern_argument(profile, name, &interned) : SPK_ERROR_MEMORY;
}

/* ---- Functions ---- */

static spk_samples *add_function(spk_profile *profile, const spki_name *name, spki_name *context) {
    spk_samples *function = spki_arena_take(&profile->arena, sizeof *function);
    if (!function || !SPKI_PUSH(spki_allocator_of(profile), profile->functions, function)) {
        return NULL;
    }
    *function = (spk_samples){.entry.name = name, .profile = profile, .context = context};
    return function;
}

spk_samples *spki_function_named(spk_profile *profile, spki_name *name) {
    if (name && !name->function) {
        name->function = add_function(profile, name, NULL);
    }
    return name ? name->function : NULL;
}

spk_status spk_profile_add_function(spk_profile *profile, const char *name,
                                    spk_samples **function) {
    spk_samples *unwanted;
    function = function ? function : &unwanted;
    *function = NULL;
    if (!profile) {
        return SPK_ERROR_MEMORY;
    }
    spki_name *interned = NULL;
    spk_status status = spki_has_contexts(profile) ? SPK_ERROR_MISUSE
                                                   : spki_intern_argument(profile, name, &interned);
    if (status != SPK_OK) {
        return status;
    }
    *function = spki_function_named(profile, interned);
    return *function ? SPK_OK : SPK_ERROR_MEMORY;
}

spk_samples *spk_profile_find(const spk_profile *profile, const char *name) {
    const spki_name *interned = profile && name ? spki_find_name(&profile->names, name) : NULL;
    return interned ? interned->function : NULL;
}

/* ---- Contexts ---- */

_Static_assert(sizeof(spki_context_frame) == sizeof(void *) + sizeof(spk_location),
               "contexts compare by their bytes, so a frame may have no padding");

bool spki_push_context_frame(spk_profile *profile, const spki_name *name, spk_location location) {
    spki_context_frame frame = {name, location};
    if (name && SPKI_PUSH(spki_allocator_of(profile), profile->context_in_progress, frame)) {
        return true;
    }
    profile->context_in_progress.count = 0;
    return false;
}

spki_name *spki_finish_context(spk_profile *profile) {
    spki_context_frame *frames = profile->context_in_progress.items;
    size_t count = profile->context_in_progress.count;
    profile->context_in_progress.count = 0;
    frames[count - 1].location = (spk_location){0, 0};
    return spki_intern(&profile->contexts, frames, count * sizeof *frames);
}

spk_samples *spki_function_in_context(spk_profile *profile, spki_name *context) {
    if (context && !context->function) {
        size_t count;
        const spki_context_frame *frames = spki_context_frames(context, &count);
        context->function = add_function(profile, frames[count - 1].name, context);
    }
    return context ? context->function : NULL;
}

static bool push_call_site(spk_profile *profile, spk_call_site site) {
    const spki_name *name = spki_intern(&profile->names, site.name, strlen(site.name));
    return spki_push_context_frame(profile, name, site.location);
}

spk_status spk_profile_add_context(spk_profile *profile, const spk_call_site *callers,
                                   size_t caller_count, const char *name, spk_samples **function) {
    spk_samples *unwanted;
    function = function ? function : &unwanted;
    *function = NULL;
    if (!profile) {
        return SPK_ERROR_MEMORY;
    }
    bool valid = name && *name && (callers || caller_count == 0) &&
                 (profile->functions.count == 0 || spki_has_contexts(profile));
    for (size_t i = 0; valid && i < caller_count; i++) {
        valid =
            callers[i].name && *callers[i].name && callers[i].location.line <= SPK_MAX_LINE_OFFSET;
    }
    if (!valid) {
        return SPK_ERROR_MISUSE;
    }
    for (size_t i = 0; i <= caller_count; i++) {
        if (!push_call_site(profile,
                            i < caller_count ? callers[i] : (spk_call_site){.name = name})) {
            return SPK_ERROR_MEMORY;
        }
    }
    *function = spki_function_in_context(profile, spki_finish_context(profile));
    return *function ? SPK_OK : SPK_ERROR_MEMORY;
}

size_t spk_samples_context(const spk_samples *samples, spk_call_site *out, size_t capacity) {
    if (!samples->context) {
        return 0;
    }
    size_t count;
    const spki_context_frame *frames = spki_context_frames(samples->context, &count);
    size_t caller_count = count - 1;
    for (size_t i = 0; out && i < caller_count && i < capacity; i++) {
        out[i] = (spk_call_site){frames[i].name->text, frames[i].location};
    }
    return caller_count;
}

/* ---- Renaming ---- */

static spki_name *context_with_last_name(spk_profile *profile, const spki_name *context,
                                         const spki_name *name) {
    size_t count;
    const spki_context_frame *frames = spki_context_frames(context, &count);
    for (size_t i = 0; i < count; i++) {
        const spki_name *frame_name = i + 1 < count ? frames[i].name : name;
        if (!spki_push_context_frame(profile, frame_name, frames[i].location)) {
            return NULL;
        }
    }
    return spki_finish_context(profile);
}

static spk_status rename_function(spk_samples *function, spki_name *name) {
    spk_profile *profile = function->profile;
    spki_name *old_key = profile->names.all.items[function->entry.name->number];
    spki_name *new_key = name;
    if (function->context) {
        old_key = function->context;
        new_key = context_with_last_name(profile, old_key, name);
    }
    if (!new_key || new_key->function) {
        return new_key ? SPK_ERROR_MISUSE : SPK_ERROR_MEMORY;
    }
    old_key->function = NULL;
    new_key->function = function;
    function->context = function->context ? new_key : NULL;
    function->entry.name = name;
    return SPK_OK;
}

static spk_status rename_callee(spk_samples *callee, const spki_name *name) {
    spki_entry **siblings = &callee->caller->callees;
    if (spki_find_entry(*siblings, callee->entry.location, name)) {
        return SPK_ERROR_MISUSE;
    }
    spki_remove_entry(siblings, &callee->entry);
    callee->entry.name = name;
    spki_insert_entry(siblings, &callee->entry);
    return SPK_OK;
}

spk_status spk_samples_set_name(spk_samples *samples, const char *name) {
    spki_name *interned = NULL;
    spk_status status = spki_intern_argument(samples->profile, name, &interned);
    if (status != SPK_OK || interned == samples->entry.name) {
        return status;
    }
    return samples->caller ? rename_callee(samples, interned) : rename_function(samples, interned);
}

/* ---- Order ---- */

static int compare_contexts(const spki_name *a, const spki_name *b) {
    size_t a_count;
    size_t b_count;
    const spki_context_frame *a_frames = spki_context_frames(a, &a_count);
    const spki_context_frame *b_frames = spki_context_frames(b, &b_count);
    for (size_t i = 0; i < a_count && i < b_count; i++) {
        int order = spki_compare_names(a_frames[i].name, b_frames[i].name);
        if (order == 0) {
            order = spki_compare_locations(a_frames[i].location, b_frames[i].location);
        }
        if (order != 0) {
            return order;
        }
    }
    return (a_count > b_count) - (a_count < b_count);
}

int spki_order_functions_by_name(const void *a, const void *b) {
    const spk_samples *first = *(spk_samples *const *)a;
    const spk_samples *second = *(spk_samples *const *)b;
    if (first->context) {
        return compare_contexts(first->context, second->context);
    }
    int order = spki_compare_names(first->entry.name, second->entry.name);
    return order ? order : spki_compare_locations(first->entry.location, second->entry.location);
}

int spki_order_functions_by_total(const void *a, const void *b) {
    uint64_t a_total = (*(spk_samples *const *)a)->entry.count;
    uint64_t b_total = (*(spk_samples *const *)b)->entry.count;
    if (a_total != b_total) {
        return a_total > b_total ? -1 : 1;
    }
    return spki_order_functions_by_name(a, b);
}

size_t spk_profile_functions(const spk_profile *profile, spk_samples **out, size_t capacity) {
    spki_ranking ranking = {out, out ? capacity : 0, sizeof *out, spki_order_functions_by_total, 0};
    for (size_t i = 0; profile && i < profile->functions.count; i++) {
        spki_offer(&ranking, &profile->functions.items[i]);
    }
    return spki_finish_ranking(&ranking);
}

bool spki_list_functions(const spk_profile *profile, spki_samples_list *list) {
    if (!SPKI_RESERVE(spki_allocator_of(profile), *list, profile->functions.count)) {
        return false;
    }
    list->count = spk_profile_functions(profile, list->items, list->capacity);
    return true;
}
