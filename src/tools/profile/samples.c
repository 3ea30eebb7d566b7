/* The counts and the inlined callees of one function. */
#include "profile/model.h"
#include "profile/ranking.h"

#include <stdlib.h>
#include <string.h>

const char *spk_samples_name(const spk_samples *samples) {
    return samples->entry.name->text;
}

spk_location spk_samples_location(const spk_samples *samples) {
    return samples->entry.location;
}

uint64_t spk_samples_checksum(const spk_samples *samples) {
    return samples->checksum;
}

static void recount(size_t *count, bool had, bool has) {
    *count = *count - had + has;
}

void spk_samples_set_checksum(spk_samples *samples, uint64_t checksum) {
    recount(&samples->profile->with_checksum, samples->checksum, checksum);
    samples->checksum = checksum;
}

uint32_t spk_samples_attributes(const spk_samples *samples) {
    return samples->attributes;
}

void spk_samples_set_attributes(spk_samples *samples, uint32_t attributes) {
    recount(&samples->profile->with_attributes, samples->attributes, attributes);
    recount(&samples->profile->to_be_inlined, samples->attributes & SPKI_ATTRIBUTE_SHOULD_INLINE,
            attributes & SPKI_ATTRIBUTE_SHOULD_INLINE);
    samples->attributes = attributes;
}

uint64_t spk_samples_total(const spk_samples *samples) {
    return samples->entry.count;
}

uint64_t spk_samples_head(const spk_samples *samples) {
    return samples->head;
}

bool spk_samples_is_empty(const spk_samples *samples) {
    return samples->entry.count == 0;
}

spk_status spk_samples_add_total(spk_samples *samples, uint64_t count, uint64_t weight) {
    return spki_add_count(&samples->entry.count, count, weight);
}

spk_status spk_samples_add_head(spk_samples *samples, uint64_t count, uint64_t weight) {
    return spki_add_count(&samples->head, count, weight);
}

/* ---- Bodies and call targets ---- */

static spki_entry *line_at(spk_samples *samples, spk_location location, const spki_name *name) {
    spki_entry *line = spki_find_entry(samples->lines, location, name);
    if (line) {
        return line;
    }
    line = spki_arena_take(&samples->profile->arena, sizeof *line);
    if (line) {
        *line = (spki_entry){.name = name, .location = location};
        spki_insert_entry(&samples->lines, line);
    }
    return line;
}

spki_entry *spki_body_at(spk_samples *samples, spk_location location) {
    return line_at(samples, location, NULL);
}

spki_entry *spki_target_named(spk_samples *samples, const spki_entry *body, const spki_name *name) {
    return body && name ? line_at(samples, body->location, name) : NULL;
}

static spk_status intern_at(spk_samples *samples, spk_location location, const char *text,
                            spki_name **name) {
    return location.line > SPK_MAX_LINE_OFFSET ? SPK_ERROR_MISUSE
                                               : spki_intern_argument(samples->profile, text, name);
}

spk_status spk_samples_add_body(spk_samples *samples, spk_location location, uint64_t count,
                                uint64_t weight) {
    if (location.line > SPK_MAX_LINE_OFFSET) {
        return SPK_ERROR_MISUSE;
    }
    spki_entry *body = spki_body_at(samples, location);
    return body ? spki_add_count(&body->count, count, weight) : SPK_ERROR_MEMORY;
}

spk_status spk_samples_add_target(spk_samples *samples, spk_location location, const char *name,
                                  uint64_t count, uint64_t weight) {
    spki_name *interned = NULL;
    spk_status status = intern_at(samples, location, name, &interned);
    if (status != SPK_OK) {
        return status;
    }
    spki_entry *target = spki_target_named(samples, spki_body_at(samples, location), interned);
    return target ? spki_add_count(&target->count, count, weight) : SPK_ERROR_MEMORY;
}

bool spk_samples_find_body(const spk_samples *samples, spk_location location, uint64_t *count) {
    const spki_entry *body = spki_find_entry(samples->lines, location, NULL);
    if (count) {
        *count = body ? body->count : 0;
    }
    return body != NULL;
}

size_t spk_samples_bodies(const spk_samples *samples, spk_body *out, size_t capacity) {
    size_t count = 0;
    for (const spki_entry *line = spki_first_entry(samples->lines); line; line = line->next) {
        if (!line->name && out && count < capacity) {
            out[count] = (spk_body){line->location, line->count};
        }
        count += !line->name;
    }
    return count;
}

static int order_targets(const void *a, const void *b) {
    const spk_target *first = a;
    const spk_target *second = b;
    if (first->count != second->count) {
        return first->count > second->count ? -1 : 1;
    }
    return strcmp(first->name, second->name);
}

size_t spk_samples_targets(const spk_samples *samples, spk_location location, spk_target *out,
                           size_t capacity) {
    const spki_entry *body = spki_find_entry(samples->lines, location, NULL);
    const spki_entry *first = body ? spki_next_target(body) : NULL;
    spki_ranking ranking = {out, out ? capacity : 0, sizeof *out, order_targets, 0};
    for (const spki_entry *target = first; target; target = spki_next_target(target)) {
        spki_offer(&ranking, &(spk_target){target->name->text, target->count});
    }
    return spki_finish_ranking(&ranking);
}

static int order_entries_by_count(const void *a, const void *b) {
    const spki_entry *first = *(const spki_entry *const *)a;
    const spki_entry *second = *(const spki_entry *const *)b;
    if (first->count != second->count) {
        return first->count > second->count ? -1 : 1;
    }
    return spki_compare_names(first->name, second->name);
}

bool spki_list_targets(const spk_profile *profile, const spki_entry *body, spki_entry_list *list) {
    list->count = 0;
    for (const spki_entry *target = spki_next_target(body); target;
         target = spki_next_target(target)) {
        if (!SPKI_PUSH(spki_allocator_of(profile), *list, target)) {
            return false;
        }
    }
    if (list->count > 1) {
        qsort(list->items, list->count, sizeof *list->items, order_entries_by_count);
    }
    return true;
}

/* ---- Inlined callees ---- */

spk_samples *spki_callee_named(spk_samples *caller, spk_location location, const spki_name *name) {
    if (!name) {
        return NULL;
    }
    spk_samples *callee = spki_samples_of(spki_find_entry(caller->callees, location, name));
    if (callee) {
        return callee;
    }
    callee = spki_arena_take(&caller->profile->arena, sizeof *callee);
    if (callee) {
        *callee = (spk_samples){.entry = {.name = name, .location = location},
                                .profile = caller->profile,
                                .caller = caller};
        spki_insert_entry(&caller->callees, &callee->entry);
    }
    return callee;
}

spk_status spk_samples_add_callee(spk_samples *samples, spk_location location, const char *name,
                                  spk_samples **callee) {
    spki_name *interned = NULL;
    spk_status status = intern_at(samples, location, name, &interned);
    spk_samples *found = spki_callee_named(samples, location, interned);
    if (callee) {
        *callee = found;
    }
    return status == SPK_OK && !found ? SPK_ERROR_MEMORY : status;
}

spk_samples *spk_samples_find_callee(const spk_samples *samples, spk_location location,
                                     const char *name) {
    if (name && *name) {
        const spki_name *interned = spki_find_name(&samples->profile->names, name);
        return interned ? spki_samples_of(spki_find_entry(samples->callees, location, interned))
                        : NULL;
    }
    spki_entry *hottest = spki_first_entry_at(samples->callees, location);
    for (spki_entry *callee = hottest; callee; callee = spki_entry_if_at(callee->next, location)) {
        hottest = callee->count >= hottest->count ? callee : hottest;
    }
    return spki_samples_of(hottest);
}

spk_samples *spk_samples_find_stack(const spk_samples *samples, const spk_inlined_call *stack,
                                    size_t depth) {
    spk_samples *found = (spk_samples *)samples;
    for (size_t i = 0; found && i < depth; i++) {
        found = spk_samples_find_callee(found, stack[i].location, stack[i].callee);
    }
    return found;
}

static spki_entry *next_callee(const spki_entry *callee, const spk_location *location) {
    return location ? spki_entry_if_at(callee->next, *location) : callee->next;
}

size_t spk_samples_callees(const spk_samples *samples, const spk_location *location,
                           spk_samples **out, size_t capacity) {
    spki_entry *first = location ? spki_first_entry_at(samples->callees, *location)
                                 : spki_first_entry(samples->callees);
    size_t count = 0;
    for (spki_entry *callee = first; callee; callee = next_callee(callee, location)) {
        if (out && count < capacity) {
            out[count] = spki_samples_of(callee);
        }
        count++;
    }
    return count;
}

uint64_t spki_own_total(const spk_samples *samples) {
    uint64_t own = samples->entry.count;
    for (const spki_entry *callee = spki_first_entry(samples->callees); callee;
         callee = callee->next) {
        own -= callee->count < own ? callee->count : own;
    }
    return own;
}

/* ---- The whole inline tree ---- */

void spki_walk_on(spki_walk *walk) {
    const spk_samples *at = walk->at;
    if (!walk->leaving && at->callees) {
        *walk = (spki_walk){spki_samples_of(spki_first_entry(at->callees)), walk->depth + 1, false};
    } else if (!walk->leaving) {
        walk->leaving = true;
    } else if (walk->depth == 0) {
        walk->at = NULL;
    } else if (at->entry.next) {
        *walk = (spki_walk){spki_samples_of(at->entry.next), walk->depth, false};
    } else {
        *walk = (spki_walk){at->caller, walk->depth - 1, true};
    }
}

/* The body that stands below every call site, if there is one. */
static const spki_entry *entry_body(const spk_samples *samples) {
    const spki_entry *body = spki_first_entry(samples->lines);
    const spki_entry *callee = spki_first_entry(samples->callees);
    bool is_lowest =
        body && (!callee || spki_compare_locations(body->location, callee->location) < 0);
    return is_lowest ? body : NULL;
}

static bool is_at_lowest_call_site(const spk_samples *callee) {
    return spki_entry_if_at(spki_first_entry(callee->caller->callees), callee->entry.location);
}

uint64_t spk_samples_entry_count(const spk_samples *samples) {
    if (samples->context && samples->head) {
        return samples->head;
    }
    uint64_t sum = 0;
    size_t counted_levels = 0; /* of the current path, those that have added something to `sum` */
    for (spki_walk walk = spki_walk_from(samples); walk.at; spki_walk_on(&walk)) {
        uint64_t count = 0;
        if (!walk.leaving) {
            counted_levels = counted_levels < walk.depth ? counted_levels : walk.depth;
            if (walk.depth > 0 && !is_at_lowest_call_site(walk.at)) {
                walk.leaving = true;
                continue;
            }
            const spki_entry *body = entry_body(walk.at);
            count = body ? body->count : 0;
            walk.leaving = body != NULL;
        }
        if (walk.leaving && count == 0 && counted_levels <= walk.depth) {
            count = !spk_samples_is_empty(walk.at);
        }
        if (count > 0) {
            sum = spki_saturated_sum(sum, count);
            counted_levels = walk.depth + 1;
        }
    }
    return sum;
}

void spk_samples_visit_hot(const spk_samples *samples, uint64_t threshold,
                           void (*visit)(void *context, const char *name), void *context) {
    for (spki_walk walk = spki_walk_from(samples); visit && walk.at; spki_walk_on(&walk)) {
        if (walk.leaving || walk.at->entry.count <= threshold) {
            walk.leaving = true;
            continue;
        }
        visit(context, walk.at->entry.name->text);
        for (const spki_entry *line = spki_first_entry(walk.at->lines); line; line = line->next) {
            if (line->name && line->count > threshold) {
                visit(context, line->name->text);
            }
        }
    }
}

uint32_t spk_profile_line_offset(uint32_t line, uint32_t first_line) {
    return (line - first_line) & SPK_MAX_LINE_OFFSET;
}
