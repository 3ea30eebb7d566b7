/* Finds functions whose head count falls far short of the calls that name them. */
#include "base/sized.h"
#include "profile/model.h"

#include <stdlib.h>

#define DEFAULT_FACTOR 2.0
enum { DEFAULT_MIN_DIFFERENCE = 100 };

typedef struct tally {
    const spki_name *name; /* null unless some call names it */
    uint64_t head;
    uint64_t calls;
    size_t caller_count;
    spk_caller *callers; /* null unless it is to be reported */
} tally;

typedef struct checker {
    const spk_profile *profile;
    spk_check_options options;
    tally *tallies; /* by the name's number */
    SPKI_ARRAY(tally *) contradicted;
    SPKI_ARRAY(spk_caller) callers;
} checker;

static void count_call(tally *callee, const spki_name *name, spk_caller caller) {
    callee->name = name;
    callee->calls = spki_saturated_sum(callee->calls, caller.count);
    callee->caller_count++;
}

static void keep_call(tally *callee, const spki_name *name, spk_caller caller) {
    (void)name;
    if (callee->callers) {
        callee->callers[callee->caller_count++] = caller;
    }
}

static void visit_calls(checker *check, void (*visit)(tally *, const spki_name *, spk_caller)) {
    for (size_t i = 0; i < check->profile->functions.count; i++) {
        const spk_samples *function = check->profile->functions.items[i];
        for (spki_walk walk = spki_walk_from(function); walk.at; spki_walk_on(&walk)) {
            const spki_entry *line = walk.leaving ? NULL : spki_first_entry(walk.at->lines);
            for (; line; line = line->next) {
                if (line->name) {
                    spk_caller caller = {walk.at, function, line->location, line->count};
                    visit(&check->tallies[line->name->number], line->name, caller);
                }
            }
        }
    }
}

static void count_heads(checker *check) {
    for (size_t i = 0; i < check->profile->functions.count; i++) {
        const spk_samples *function = check->profile->functions.items[i];
        tally *own = &check->tallies[function->entry.name->number];
        own->head = spki_saturated_sum(own->head, function->head);
    }
}

static bool can_judge(const tally *callee) {
    return callee->head > 0 && callee->head < UINT64_MAX && callee->calls < UINT64_MAX;
}

static bool is_contradicted(const tally *callee, const spk_check_options *options) {
    return callee->calls > callee->head &&
           callee->calls - callee->head >= options->min_difference &&
           (double)callee->calls > (double)callee->head * options->factor;
}

static bool judge(checker *check, spk_check_result *result) {
    for (size_t i = 0; i < check->profile->names.all.count; i++) {
        tally *callee = &check->tallies[i];
        result->callees += callee->name != NULL;
        if (!callee->name || !can_judge(callee)) {
            continue;
        }
        result->judged++;
        if (is_contradicted(callee, &check->options) &&
            !SPKI_PUSH(spki_allocator_of(check->profile), check->contradicted, callee)) {
            return false;
        }
    }
    result->contradictions = check->contradicted.count;
    return true;
}

static bool gather_callers(checker *check) {
    size_t count = 0;
    for (size_t i = 0; i < check->contradicted.count; i++) {
        count += check->contradicted.items[i]->caller_count;
    }
    if (!SPKI_RESERVE(spki_allocator_of(check->profile), check->callers, count)) {
        return false;
    }
    spk_caller *unused = check->callers.items;
    for (size_t i = 0; i < check->contradicted.count; i++) {
        tally *callee = check->contradicted.items[i];
        callee->callers = unused;
        unused += callee->caller_count;
        callee->caller_count = 0;
    }
    visit_calls(check, keep_call);
    return true;
}

static int order_callees(const void *a, const void *b) {
    const tally *first = *(tally *const *)a;
    const tally *second = *(tally *const *)b;
    if (first->calls != second->calls) {
        return first->calls > second->calls ? -1 : 1;
    }
    return spki_compare_names(first->name, second->name);
}

static int order_callers(const void *a, const void *b) {
    const spk_caller *first = a;
    const spk_caller *second = b;
    if (first->count != second->count) {
        return first->count > second->count ? -1 : 1;
    }
    int order = spki_compare_names(first->samples->entry.name, second->samples->entry.name);
    if (order == 0) {
        order = spki_compare_names(first->function->entry.name, second->function->entry.name);
    }
    return order ? order : spki_compare_locations(first->location, second->location);
}

static bool report(checker *check) {
    if (check->contradicted.count == 0 || !check->options.report) {
        return true;
    }
    if (!gather_callers(check)) {
        return false;
    }
    qsort(check->contradicted.items, check->contradicted.count, sizeof(tally *), order_callees);
    for (size_t i = 0; i < check->contradicted.count; i++) {
        tally *callee = check->contradicted.items[i];
        qsort(callee->callers, callee->caller_count, sizeof(spk_caller), order_callers);
        spk_contradiction found = {callee->name->text, callee->head, callee->calls, callee->callers,
                                   callee->caller_count};
        check->options.report(check->options.context, &found);
    }
    return true;
}

spk_status spk_profile_check(const spk_profile *profile, const spk_check_options *options,
                             spk_check_result *result, spk_error *error) {
    spk_check_result unwanted;
    result = result ? result : &unwanted;
    *result = (spk_check_result){0};
    if (!profile) {
        return spki_fail_memory(error);
    }
    checker check = {.profile = profile};
    spk_status status = SPKI_TAKE_SIZED(spk_check_options, &check.options, options, error);
    if (status != SPK_OK) {
        return status;
    }
    if (check.options.factor == 0) {
        check.options.factor = DEFAULT_FACTOR;
    }
    if (check.options.min_difference == 0) {
        check.options.min_difference = DEFAULT_MIN_DIFFERENCE;
    }
    if (!(check.options.factor >= 1)) {
        return spki_fail(error, SPK_ERROR_MISUSE, "`factor` must be at least 1");
    }

    const spk_allocator *allocator = spki_allocator_of(profile);
    size_t tally_count = profile->names.all.count + 1;
    check.tallies = spki_allocate_zeroed(allocator, tally_count, sizeof *check.tallies);
    if (!check.tallies) {
        return spki_fail_memory(error);
    }
    count_heads(&check);
    visit_calls(&check, count_call);
    bool done = judge(&check, result) && report(&check);
    spki_release(allocator, check.tallies, tally_count, sizeof *check.tallies);
    SPKI_RELEASE_ARRAY(allocator, check.contradicted);
    SPKI_RELEASE_ARRAY(allocator, check.callers);
    return done ? SPK_OK : spki_fail_memory(error);
}
