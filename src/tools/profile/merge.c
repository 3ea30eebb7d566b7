#include "base/error.h"
#include "profile/model.h"

#include <inttypes.h>

typedef struct merger {
    spk_profile *into;
    uint64_t weight;
    spki_name **copies; /* null, or for each name's number its copy in `into` once it is made */
    bool for_summary;
    spk_error outcome;
} merger;

static spki_name *copy_name(merger *merge, const spki_name *name) {
    spki_name *uncached = NULL;
    spki_name **copy = merge->copies ? &merge->copies[name->number] : &uncached;
    if (!*copy) {
        *copy = spki_intern_copy(&merge->into->names, name);
    }
    return *copy;
}

static void add(merger *merge, const spk_samples *samples, uint64_t *sum, uint64_t count) {
    if (spki_add_count(sum, count, merge->weight) != SPK_OK && merge->outcome.status == SPK_OK) {
        spki_fail(&merge->outcome, SPK_ERROR_LIMIT, "a count of '%.200s' stopped at %" PRIu64,
                  spk_samples_name(samples), UINT64_MAX);
    }
}

static bool checksums_agree(merger *merge, const spk_samples *into, const spk_samples *from) {
    bool agree = into->checksum == 0 || into->checksum == from->checksum;
    if (!agree && merge->outcome.status != SPK_ERROR_BAD_INPUT) {
        spki_fail(&merge->outcome, SPK_ERROR_BAD_INPUT,
                  "'%.200s' has the checksum %" PRIu64 " here and had %" PRIu64
                  " before: the counts are of different code",
                  spk_samples_name(into), from->checksum, into->checksum);
    }
    return agree;
}

static bool merge_own_counts(merger *merge, spk_samples *into, const spk_samples *from) {
    spk_samples_set_checksum(into, from->checksum);
    if (into->attributes == 0 && !merge->for_summary) {
        spk_samples_set_attributes(into, from->attributes);
    }
    add(merge, into, &into->entry.count, from->entry.count);
    add(merge, into, &into->head, from->head);
    spki_entry *body = NULL;
    for (const spki_entry *line = spki_first_entry(from->lines); line; line = line->next) {
        spki_entry *own = line->name ? spki_target_named(into, body, copy_name(merge, line->name))
                                     : spki_body_at(into, line->location);
        if (!own) {
            return false;
        }
        body = line->name ? body : own;
        add(merge, into, &own->count, line->count);
    }
    return true;
}

/* False when out of memory. `into` goes down and up its own tree in step with the walk. */
static bool merge_tree(merger *merge, spk_samples *into, const spk_samples *from) {
    for (spki_walk walk = spki_walk_from(from); walk.at; spki_walk_on(&walk)) {
        if (!walk.leaving) {
            if (walk.depth > 0) {
                const spki_entry *call = &walk.at->entry;
                into = spki_callee_named(into, call->location, copy_name(merge, call->name));
            }
            if (!into) {
                return false;
            }
            walk.leaving = merge->for_summary ? spki_is_counted_elsewhere(&walk)
                                              : !checksums_agree(merge, into, walk.at);
            if (!walk.leaving && !merge_own_counts(merge, into, walk.at)) {
                return false;
            }
        }
        if (walk.leaving && walk.depth > 0) {
            into = into->caller;
        }
    }
    return true;
}

static spk_status finish(const merger *merge, bool had_memory, spk_error *error) {
    if (!had_memory) {
        return spki_fail_memory(error);
    }
    if (error && merge->outcome.status != SPK_OK) {
        *error = merge->outcome;
    }
    return merge->outcome.status;
}

static bool is_inlined_in(const spk_samples *inner, const spk_samples *outer) {
    do {
        inner = inner->caller;
    } while (inner && inner != outer);
    return inner != NULL;
}

spk_status spk_samples_merge(spk_samples *into, const spk_samples *from, uint64_t weight,
                             spk_error *error) {
    if (is_inlined_in(into, from) || is_inlined_in(from, into)) {
        return spki_fail(error, SPK_ERROR_MISUSE, "one of the two is inlined in the other");
    }
    merger merge = {.into = into->profile, .weight = weight};
    return finish(&merge, merge_tree(&merge, into, from), error);
}

bool spki_merge_for_summary(spk_samples *into, const spk_samples *from) {
    merger merge = {.into = into->profile, .weight = 1, .for_summary = true};
    return merge_tree(&merge, into, from);
}

static spk_samples *copy_function(merger *merge, const spk_samples *function) {
    if (!function->context) {
        return spki_function_named(merge->into, copy_name(merge, function->entry.name));
    }
    size_t count;
    const spki_context_frame *frames = spki_context_frames(function->context, &count);
    for (size_t i = 0; i < count; i++) {
        const spki_name *name = copy_name(merge, frames[i].name);
        if (!spki_push_context_frame(merge->into, name, frames[i].location)) {
            return NULL;
        }
    }
    return spki_function_in_context(merge->into, spki_finish_context(merge->into));
}

static bool merge_functions(merger *merge, const spk_profile *from) {
    for (size_t i = 0; i < from->functions.count; i++) {
        const spk_samples *function = from->functions.items[i];
        if (!merge_tree(merge, copy_function(merge, function), function)) {
            return false;
        }
    }
    return true;
}

static bool merge_symbols(spk_profile *into, const spk_profile *from) {
    for (size_t i = 0; i < from->symbols.all.count; i++) {
        if (!spki_intern_copy(&into->symbols, from->symbols.all.items[i])) {
            return false;
        }
    }
    return true;
}

static bool is_of_unknown_run(const spk_profile *profile) {
    return profile->run_samples == 0 && profile->functions.count > 0;
}

spk_status spk_profile_merge(spk_profile *into, const spk_profile *from, uint64_t weight,
                             spk_error *error) {
    if (!into || !from) {
        return spki_fail_memory(error);
    }
    if (into->functions.count > 0 && from->functions.count > 0 &&
        spki_has_contexts(into) != spki_has_contexts(from)) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "a profile with contexts cannot be merged with one that has none");
    }
    if (is_of_unknown_run(into) || is_of_unknown_run(from)) {
        into->run_samples = 0;
    } else {
        spki_add_count(&into->run_samples, from->run_samples, weight);
    }
    into->is_partial |= from->is_partial;
    into->has_flow_discriminators |= from->has_flow_discriminators;
    into->has_unique_suffixes |= from->has_unique_suffixes;

    size_t copy_count = from->names.all.count + 1;
    merger merge = {.into = into, .weight = weight};
    merge.copies = spki_allocate_zeroed(spki_allocator_of(into), copy_count, sizeof *merge.copies);
    bool had_memory = merge.copies && merge_functions(&merge, from) && merge_symbols(into, from);
    spki_release(spki_allocator_of(into), merge.copies, copy_count, sizeof *merge.copies);
    return finish(&merge, had_memory, error);
}
