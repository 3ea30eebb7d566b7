/* A segment tree. The bounds cut the addresses into pieces. Piece i is the leaf `bounds.count + i`,
 * node n has the parent n / 2, and a range is listed at the few nodes whose pieces make it up. */
#include "profile/code_map.h"

#include <stdlib.h>

static int compare_numbers(uint64_t a, uint64_t b) {
    return (a > b) - (a < b);
}

static int order_bounds(const void *a, const void *b) {
    return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int order_listings(const void *a, const void *b) {
    const spki_code_listing *first = a;
    const spki_code_listing *second = b;
    return first->node != second->node
               ? compare_numbers(first->node, second->node)
               : compare_numbers(first->range->load_time, second->range->load_time);
}

/* The leaf of the piece that holds the address, or 0 below the first. */
static size_t leaf_of(const spki_code_map *map, uint64_t address) {
    size_t low = 0;
    for (size_t high = map->bounds.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (map->bounds.items[middle] <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low > 0 ? map->bounds.count + low - 1 : 0;
}

static bool list_at(spki_code_map *map, size_t node, const spki_code_range *range) {
    return SPKI_PUSH(map->allocator, map->listings, (spki_code_listing){node, range});
}

static bool list_range(spki_code_map *map, const spki_code_range *range) {
    size_t low = leaf_of(map, range->start);
    size_t high = leaf_of(map, range->end);
    for (; low < high; low = (low + 1) / 2, high /= 2) {
        if ((low % 2 == 1 && !list_at(map, low, range)) ||
            (high % 2 == 1 && !list_at(map, high - 1, range))) {
            return false;
        }
    }
    return true;
}

bool spki_index_code_map(spki_code_map *map) {
    size_t node_count = 4 * map->ranges.count;
    if (!SPKI_RESERVE(map->allocator, map->bounds, 2 * map->ranges.count + 1) ||
        !SPKI_RESERVE(map->allocator, map->listings, map->ranges.count + 1) ||
        !SPKI_RESERVE(map->allocator, map->first_listings, node_count + 1)) {
        return false;
    }
    for (size_t i = 0; i < map->ranges.count; i++) {
        map->bounds.items[map->bounds.count++] = map->ranges.items[i].start;
        map->bounds.items[map->bounds.count++] = map->ranges.items[i].end;
    }
    qsort(map->bounds.items, map->bounds.count, sizeof(uint64_t), order_bounds);
    for (size_t i = 0; i < map->ranges.count; i++) {
        if (!list_range(map, &map->ranges.items[i])) {
            return false;
        }
    }
    qsort(map->listings.items, map->listings.count, sizeof(spki_code_listing), order_listings);
    size_t listing = 0;
    for (size_t node = 0; node <= node_count; node++) {
        while (listing < map->listings.count && map->listings.items[listing].node < node) {
            listing++;
        }
        map->first_listings.items[node] = listing;
    }
    return true;
}

void spki_release_code_map(spki_code_map *map) {
    SPKI_RELEASE_ARRAY(map->allocator, map->ranges);
    SPKI_RELEASE_ARRAY(map->allocator, map->bounds);
    SPKI_RELEASE_ARRAY(map->allocator, map->listings);
    SPKI_RELEASE_ARRAY(map->allocator, map->first_listings);
}

static size_t count_loaded_by(const spki_code_listing *listings, size_t count, uint64_t time) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (listings[middle].range->load_time <= time) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

spki_code_answer spki_find_code(const spki_code_map *map, uint64_t address, const uint64_t *time,
                                const spki_code_range **found) {
    const spki_code_range *latest = NULL;
    size_t candidates = 0;
    bool is_tied = false;
    for (size_t node = leaf_of(map, address); node > 0; node /= 2) {
        const spki_code_listing *listings = map->listings.items + map->first_listings.items[node];
        size_t count = map->first_listings.items[node + 1] - map->first_listings.items[node];
        candidates += count;
        size_t loaded = count_loaded_by(listings, count, time ? *time : UINT64_MAX);
        /* The last two tell which is the latest, and whether it has a twin. */
        for (size_t i = loaded > 2 ? loaded - 2 : 0; i < loaded; i++) {
            const spki_code_range *range = listings[i].range;
            if (!latest || range->load_time >= latest->load_time) {
                is_tied = latest && range->load_time == latest->load_time;
                latest = range;
            }
        }
    }
    *found = latest;
    if (candidates == 0) {
        return SPKI_CODE_UNKNOWN;
    }
    if (time ? is_tied : candidates > 1) {
        return SPKI_CODE_AMBIGUOUS;
    }
    return !latest || (time && *time >= latest->unload_time) ? SPKI_CODE_NOT_LOADED
                                                             : SPKI_CODE_FOUND;
}
