/* A walker's decoded sites, by return address. Blobs are dense because most sites are never read;
 * the few that stacks hold are read again and again, and here they are flat.
 *
 * Sites are as long as they need to be and lie in the order in which they were met, so a frame's
 * caller is often its neighbour. When there is no room for one more, all are dropped. */
#ifndef SPKI_WALK_SITE_CACHE_H
#define SPKI_WALK_SITE_CACHE_H

#include "walk/code_map.h"
#include "walk/root_plan.h"

enum {
    SPKI_SITE_LACKS_MAP = 1,
    SPKI_SITE_LACKS_PLAN = 2, /* its roots and saves are read from the blob each time */
    SPKI_SITE_LACKS_STEP = 4,
    SPKI_SITE_SAVES_PAST_TABLE = 8,
    SPKI_SITE_HAS_OWN_SAVES = 16, /* or may have, if it lacks a plan */
    SPKI_SITE_HAS_HANDLER = 32,
    SPKI_SITE_IS_FIXED =
        64 /* its step and roots are all at known distances above the stack pointer */
};

/* Whatever the host's convention, a step has become a register and a size. Before this struct lie
 * `save_count` spk_saved_register; of its plan, only the items in use are kept. */
typedef struct SPKI_MAY_ALIAS spki_cached_site {
    uintptr_t address;
    uint32_t stamp; /* of its region, when it was decoded */
    uint32_t site;
    uint32_t frame_size;
    int32_t return_offset;
    uint16_t step_register;
    uint16_t next; /* in its chain, as an entry of `heads` */
    uint8_t save_count, flags;
    uint16_t reach; /* if it is fixed: the bytes above the stack pointer that it touches */
    spki_root_plan plan;
} spki_cached_site;

enum {
    SPKI_MOST_CACHED_SAVES = SPK_MAX_UNIT_SAVES + 1, /* the usual frame pointer too */
    SPKI_MOST_SITE_WORDS =
        (SPKI_MOST_CACHED_SAVES * sizeof(spk_saved_register) + sizeof(spki_cached_site) + 7) / 8
};

_Static_assert(sizeof(spk_saved_register) == 8, "a site stays aligned after its saves");
enum { SPKI_MOST_CACHE_BYTES = 256 * 1024 };

_Static_assert(SPKI_MOST_CACHE_BYTES / 8 <= UINT16_MAX, "a word's number fits an entry of `heads`");

typedef struct spki_site_cache {
    uint16_t *heads; /* the word at which a chain's newest site starts, or 0 */
    uint64_t *words; /* word 0 is 0, and starts no site */
    uint32_t head_mask;
    uint32_t used, capacity; /* words */
} spki_site_cache;

SPKI_INLINE uint16_t *spki_cache_head(const spki_site_cache *cache, uintptr_t address) {
    return &cache->heads[spki_spread_address(address) & cache->head_mask];
}

/* A site with an old stamp is never found again: its code may be gone. */
SPKI_INLINE spki_cached_site *spki_find_cached(const spki_site_cache *cache, uintptr_t address,
                                               uint32_t stamp) {
    for (size_t at = *spki_cache_head(cache, address); SPKI_LIKELY(at != 0);) {
        spki_cached_site *site = (spki_cached_site *)(cache->words + at);
        if (SPKI_LIKELY(site->address == address && site->stamp == stamp)) {
            return site;
        }
        at = site->next;
    }
    return NULL;
}

SPKI_INLINE const spk_saved_register *spki_cached_saves(const spki_cached_site *site) {
    return (const spk_saved_register *)site - site->save_count;
}

/* Whether each site's step holds for all the code up to it, as a table of unwinding says. */
static inline bool spki_has_step_ranges(const spk_unit *unit) {
    return spk_unit_describes(unit) == SPK_DESCRIBES_ALL_CODE &&
           spk_site_step(unit, SPK_NO_SITE).kind == SPK_STEP_UNKNOWN;
}

/* Shares out about `size` bytes, and returns how many exactly. */
size_t spki_size_cache(spki_site_cache *cache, size_t size);

/* Gives the cache that many bytes, aligned for a word. */
void spki_place_cache(spki_site_cache *cache, void *memory);

/* The least size at which a usual frame holds its return address and its saved frame pointer, if
 * it is stepped and its slots are found from the stack pointer. Else UINT32_MAX. */
uint32_t spki_least_fixed_size(const spk_walker_options *options);

/* Decodes the site of the frame at `sp` from its return address, which may drop all others. Null if
 * no unit has it. */
spki_cached_site *spki_cache_site(spk_walker *walker, uintptr_t address, uintptr_t sp);

#endif
