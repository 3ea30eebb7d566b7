/* Counts in the order of (location, name). A set of entries is a treap: a search tree that a
 * pseudo-random priority keeps shallow, whatever the order of insertion. The entries are chained
 * in order too, so that iterating needs no stack. Entries never move. */
#ifndef SPK_PROFILE_ENTRIES_H
#define SPK_PROFILE_ENTRIES_H

#include "profile/names.h"

#include <scopepack/profile.h>

typedef struct spk_entry {
    struct spk_entry *children[2]; /* before it, after it */
    struct spk_entry *next;
    const spk_name *name; /* null comes before every name */
    spk_location location;
    uint64_t count;
} spk_entry;

static inline int spk_compare_locations(spk_location a, spk_location b) {
    uint64_t a_key = (uint64_t)a.line << 32 | a.discriminator;
    uint64_t b_key = (uint64_t)b.line << 32 | b.discriminator;
    return (a_key > b_key) - (a_key < b_key);
}

/* Null if `entry` is null or stands elsewhere. */
static inline spk_entry *spk_entry_if_at(spk_entry *entry, spk_location location) {
    return entry && spk_compare_locations(entry->location, location) == 0 ? entry : NULL;
}

/* Each gives null if there is none. */
spk_entry *spk_first_entry(spk_entry *root);
spk_entry *spk_first_entry_at(spk_entry *root, spk_location location);
spk_entry *spk_find_entry(spk_entry *root, spk_location location, const spk_name *name);

/* The set must not hold the entry's location and name yet. */
void spk_insert_entry(spk_entry **root, spk_entry *entry);
void spk_remove_entry(spk_entry **root, spk_entry *entry);

#endif
