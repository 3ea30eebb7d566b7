#include "base/error.h"
#include "profile/model.h"

#include <inttypes.h>

typedef struct merger {
    spk_profile *into;
    uint64_t weight;
    spk_name **copies; /* null, or for each name's number its copy in `into` once it is made */
    bool for_summary;
    spk_error outcome;
} merger;

static spk_name *copy_name(merger *merge, const spk_name *name) {
    spk_name *uncached = NULL;
    spk_name **copy = merge->copies ? &merge->copies[name->number] : &uncached;
    if (!*copy) {
        *copy = spk_intern_copy(&merge->into->names, name);
    }
    return *copy;
}

static void add(merger *merge, const spk_samples *samples, uint64_t *sum, uint64_t count) {
    if (spk_add_count(sum, count, merge->weight) != SPK_OK && merge->outcome.status == SPK_OK) {
        spk_fail(&merge->outcome, SPK_ERROR_LIMIT, "a count of '%.200s' stopped at %" PRIu64,
                 spk_samples_name(samples), UINT64_MAX);
    }
}

static bool checksums_agree(merger *merge, const spk_samples *into, const spk_samples *from) {
    bool agree = into->checksum == 0 || into->checksum == from->checksum;
    if (!agree && merge->outcome.status != SPK_ERROR_BAD_INPUT) {
        spk_fail(&merge->outcome, SPK_ERROR_BAD_INPUT,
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
    spk_entry *body = NULL;
    for (const spk_entry *line = spk_first_entry(from->lines); line; line = line->next) {
        spk_entry *own = line->name ? spk_target_named(into, body, copy_name(merge, line->name))
                                    : spk_body_at(into, line->location);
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
    for (spk_walk walk = spk_walk_from(from); walk.at; spk_walk_on(&walk)) {
        if (!walk.leaving) {
            if (walk.depth > 0) {
                const spk_entry *call = &walk.at->entry;
                into = spk_callee_named(into, call->location, copy_name(merge, call->name));
            }
            if (!into) {
                return false;
            }
            walk.leaving = merge->for_summary ? spk_is_counted_elsewhere(&walk)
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
        return spk_fail_memory(error);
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
        return spk_fail(error, SPK_ERROR_MISUSE, "one of the two is inlined in the other");
    }
    merger merge = {.into = into->profile, .weight = weight};
    return finish(&merge, merge_tree(&merge, into, from), error);
}

bool spk_merge_for_summary(spk_samples *into, const spk_samples *from) {
    merger merge = {.into = into->profile, .weight = 1, .for_summary = true};
    return merge_tree(&merge, into, from);
}

static spk_samples *copy_function(merger *merge, const spk_samples *function) {
    if (!function->context) {
        return spk_function_named(merge->into, copy_name(merge, function->entry.name));
    }
    size_t count;
    const spk_context_frame *frames = spk_context_frames(function->context, &count);
    for (size_t i = 0; i < count; i++) {
        const spk_name *name = copy_name(merge, frames[i].name);
        if (!spk_push_context_frame(merge->into, name, frames[i].location)) {
            return NULL;
        }
    }
    return spk_function_in_context(merge->into, spk_finish_context(merge->into));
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
        if (!spk_intern_copy(&into->symbols, from->symbols.all.items[i])) {
            return false;
        }
    }
    return true;
}

spk_status spk_profile_merge(spk_profile *into, const spk_profile *from, uint64_t weight,
                             spk_error *error) {
    if (!into || !from) {
        return spk_fail_memory(error);
    }
    if (into->functions.count > 0 && from->functions.count > 0 &&
        spk_has_contexts(into) != spk_has_contexts(from)) {
        return spk_fail(error, SPK_ERROR_BAD_INPUT,
                        "a profile with contexts cannot be merged with one that has none");
    }
    into->is_partial |= from->is_partial;
    into->has_flow_discriminators |= from->has_flow_discriminators;
    into->has_unique_suffixes |= from->has_unique_suffixes;

    size_t copy_count = from->names.all.count + 1;
    merger merge = {.into = into, .weight = weight};
    merge.copies = spk_allocate_zeroed(spk_allocator_of(into), copy_count, sizeof *merge.copies);
    bool had_memory = merge.copies && merge_functions(&merge, from) && merge_symbols(into, from);
    spk_release(spk_allocator_of(into), merge.copies, copy_count, sizeof *merge.copies);
    return finish(&merge, had_memory, error);
}
