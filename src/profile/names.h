/* Each distinct name is stored once, so that names compare by pointer. */
#ifndef SPK_PROFILE_NAMES_H
#define SPK_PROFILE_NAMES_H

#include "profile/arena.h"

typedef struct spk_name {
    /* This record; or, for the text and the GUID of one name, whichever the table met first. */
    struct spk_name *same_as;
    const char *text;             /* `key`, until a GUID's name becomes known */
    struct spk_samples *function; /* the top-level function of this name, if any */
    uint64_t guid;                /* 0 unless the table met the GUID first */
    uint32_t size;                /* of `text` */
    uint32_t key_size;
    uint32_t number; /* its place in the table's `all` */
    _Alignas(8) char key[];
} spk_name;

typedef struct spk_name_slot {
    spk_name *name;
    uint64_t hash;
} spk_name_slot;

/* All zeros, with the arena's allocator set, is an empty table. */
typedef struct spk_name_table {
    spk_arena arena; /* its own: lookups are far faster among names that lie close together */
    SPK_ARRAY(spk_name *) all;
    spk_name_slot *slots;
    size_t slot_count;
    bool has_guids; /* then every name is also listed under its GUID, in decimal */
} spk_name_table;

void spk_names_release(spk_name_table *table);

/* These find the name or add it, and return null when out of memory. */
spk_name *spk_intern(spk_name_table *table, const void *text, size_t size);
spk_name *spk_intern_guid(spk_name_table *table, uint64_t guid);
spk_name *spk_intern_copy(spk_name_table *table, const spk_name *foreign);

spk_name *spk_find_name(const spk_name_table *table, const char *text);

static inline bool spk_is_bare_guid(const spk_name *name) {
    return name->guid && name->text == name->key;
}

static inline void spk_prefetch_name(const spk_name *name) {
    if (name) {
        __builtin_prefetch(name);
        __builtin_prefetch(name->key + 24); /* most names end about here */
    }
}

/* How many GUIDs still lack their name. */
size_t spk_count_bare_guids(const spk_name_table *table);

uint64_t spk_name_guid(const spk_name *name);

/* LLVM's order: GUIDs by value, then names by their bytes. Learning a GUID's name keeps it. */
int spk_compare_names(const spk_name *a, const spk_name *b);

#endif
