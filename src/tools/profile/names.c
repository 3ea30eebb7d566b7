#include "profile/names.h"

#include "io/md5.h"

#include <inttypes.h>
#include <scopepack/profile.h>
#include <string.h>

typedef struct decimal {
    char digits[21];
    size_t size;
} decimal;

static decimal decimal_of(uint64_t guid) {
    decimal text;
    text.size = (size_t)snprintf(text.digits, sizeof text.digits, "%" PRIu64, guid);
    return text;
}

/* The record with this key, or null. `*hash` is where the table has it, or would put it. */
static spki_name *find_record(const spki_name_table *table, const char *key, size_t size,
                              uint64_t *hash) {
    for (*hash = spki_hash_text(&table->by_key, key, size);; ++*hash) {
        spki_name *name = spki_key_map_find_pointer(&table->by_key, *hash);
        if (!name || (name->key_size == size && memcmp(name->key, key, size) == 0)) {
            return name;
        }
    }
}

static spki_name *look_up(const spki_name_table *table, const char *key, size_t size) {
    uint64_t hash;
    const spki_name *name = find_record(table, key, size, &hash);
    return name ? name->same_as : NULL;
}

static spki_name *add_record(spki_name_table *table, const char *key, size_t size,
                             spki_name *same_as) {
    const spk_allocator *allocator = &table->arena.allocator;
    if (size > INT32_MAX || table->all.count == UINT32_MAX ||
        !SPKI_RESERVE(allocator, table->all, table->all.count + 1)) {
        return NULL;
    }
    spki_name *name = spki_arena_take(&table->arena, sizeof *name + size + 1);
    if (!name) {
        return NULL;
    }
    *name = (spki_name){.same_as = same_as ? same_as : name,
                        .text = name->key,
                        .size = (uint32_t)size,
                        .key_size = (uint32_t)size,
                        .number = (uint32_t)table->all.count};
    memcpy(name->key, key, size);
    name->key[size] = '\0';
    uint64_t hash;
    if (!find_record(table, key, size, &hash) &&
        !spki_key_map_put_pointer(allocator, &table->by_key, hash, name)) {
        return NULL;
    }
    table->all.items[table->all.count++] = name;
    return name;
}

static spki_name *look_up_guid(const spki_name_table *table, uint64_t guid) {
    decimal key = decimal_of(guid);
    return look_up(table, key.digits, key.size);
}

static spki_name *add_guid_record(spki_name_table *table, uint64_t guid, spki_name *same_as) {
    decimal key = decimal_of(guid);
    return add_record(table, key.digits, key.size, same_as);
}

static bool list_names_by_guid(spki_name_table *table) {
    for (size_t i = 0, count = table->all.count; i < count; i++) {
        spki_name *name = table->all.items[i];
        uint64_t guid = spki_name_guid(name);
        if (name->same_as == name && !look_up_guid(table, guid) &&
            !add_guid_record(table, guid, name)) {
            return false;
        }
    }
    table->has_guids = true;
    return true;
}

static spki_name *add_among_guids(spki_name_table *table, const char *text, size_t size) {
    uint64_t guid = spki_md5_u64(text, size);
    spki_name *known = look_up_guid(table, guid);
    bool reveals = known && spki_is_bare_guid(known);
    spki_name *name = add_record(table, text, size, reveals ? known : NULL);
    if (!name || (!known && !add_guid_record(table, guid, name))) {
        return NULL;
    }
    name->same_as->text = name->key;
    name->same_as->size = name->key_size;
    return name->same_as;
}

spki_name *spki_intern(spki_name_table *table, const void *text, size_t size) {
    spki_name *name = look_up(table, text, size);
    if (name) {
        return name;
    }
    return table->has_guids ? add_among_guids(table, text, size)
                            : add_record(table, text, size, NULL);
}

spki_name *spki_intern_guid(spki_name_table *table, uint64_t guid) {
    if (!table->has_guids && !list_names_by_guid(table)) {
        return NULL;
    }
    spki_name *name = look_up_guid(table, guid);
    if (!name) {
        name = add_guid_record(table, guid, NULL);
        if (name) {
            name->guid = guid;
        }
    }
    return name;
}

spki_name *spki_intern_copy(spki_name_table *table, const spki_name *foreign) {
    return spki_is_bare_guid(foreign) ? spki_intern_guid(table, foreign->guid)
                                      : spki_intern(table, foreign->text, foreign->size);
}

spki_name *spki_find_name(const spki_name_table *table, const char *text) {
    spki_name *name = look_up(table, text, strlen(text));
    return name || !table->has_guids ? name : look_up_guid(table, spk_profile_guid(text));
}

size_t spki_count_bare_guids(const spki_name_table *table) {
    size_t count = 0;
    for (size_t i = 0; table->has_guids && i < table->all.count; i++) {
        const spki_name *name = table->all.items[i];
        count += name->same_as == name && spki_is_bare_guid(name);
    }
    return count;
}

uint64_t spki_name_guid(const spki_name *name) {
    return name->guid ? name->guid : spki_md5_u64(name->text, name->size);
}

int spki_compare_names(const spki_name *a, const spki_name *b) {
    if (a == b) {
        return 0;
    }
    if (a->guid && b->guid) {
        return a->guid < b->guid ? -1 : 1;
    }
    if (a->guid || b->guid) {
        return a->guid ? -1 : 1;
    }
    return strcmp(a->text, b->text);
}

uint64_t spk_profile_guid(const char *name) {
    name = name ? name : "";
    return spki_md5_u64(name, strlen(name));
}

/* Drops `marker` and what follows it, if no dot follows it. */
static size_t drop_suffix(const char *name, size_t length, const char *marker) {
    const char *last_dot = memrchr(name, '.', length);
    size_t end = last_dot ? (size_t)(last_dot - name) + 1 : 0;
    size_t marker_size = strlen(marker);
    bool found = end >= marker_size && memcmp(name + end - marker_size, marker, marker_size) == 0;
    return found ? end - marker_size : length;
}

size_t spk_profile_canonical_length(const char *name, spk_suffix_policy policy) {
    name = name ? name : "";
    size_t length = policy == SPK_DROP_ALL_SUFFIXES ? strcspn(name, ".") : strlen(name);
    if (policy == SPK_DROP_SELECTED_SUFFIXES) {
        length = drop_suffix(name, length, ".llvm.");
        length = drop_suffix(name, length, ".part.");
        length = drop_suffix(name, length, ".__uniq.");
    }
    return length;
}
