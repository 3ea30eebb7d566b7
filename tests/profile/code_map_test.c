#include "profile/code_map.h"
#include "profile_support.h"

TestSuite(code_map, .timeout = 120);

static spki_code_answer search_all(const spki_code_map *map, uint64_t address, const uint64_t *time,
                                   const spki_code_range **latest) {
    size_t candidates = 0;
    size_t as_late = 0;
    *latest = NULL;
    for (size_t i = 0; i < map->ranges.count; i++) {
        const spki_code_range *range = &map->ranges.items[i];
        bool holds = range->start <= address && address < range->end;
        candidates += holds;
        if (!holds || (time && range->load_time > *time)) {
            continue;
        }
        if (!*latest || range->load_time > (*latest)->load_time) {
            *latest = range;
            as_late = 0;
        }
        as_late += range->load_time == (*latest)->load_time;
    }
    if (candidates == 0 || (time ? as_late : candidates) > 1) {
        return candidates == 0 ? SPKI_CODE_UNKNOWN : SPKI_CODE_AMBIGUOUS;
    }
    return *latest && (!time || *time < (*latest)->unload_time) ? SPKI_CODE_FOUND
                                                                : SPKI_CODE_NOT_LOADED;
}

Test(code_map, agrees_with_a_search_of_all_ranges) {
    spk_allocator allocator = spki_allocator_or_libc(NULL);
    size_t answers[SPKI_CODE_ANSWER_COUNT] = {0};
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 300; round++) {
        spki_code_map map = {.allocator = &allocator};
        for (size_t unit = 0; unit < round % 24; unit++) {
            spki_code_range range = {.start = random_below(&seed, 60), .unit = unit};
            range.end = range.start + random_below(&seed, 30);
            range.load_time = random_below(&seed, 20);
            range.unload_time = range.load_time + random_below(&seed, 20);
            cr_assert(SPKI_PUSH(&allocator, map.ranges, range));
        }
        cr_assert(spki_index_code_map(&map));
        bool agrees = true;
        for (uint64_t address = 0; address < 100; address++) {
            uint64_t time = random_below(&seed, 30);
            const spki_code_range *found;
            const spki_code_range *wanted;
            spki_code_answer answer =
                spki_find_code(&map, address, time % 5 ? &time : NULL, &found);
            agrees &= answer == search_all(&map, address, time % 5 ? &time : NULL, &wanted) &&
                      (answer != SPKI_CODE_FOUND || found == wanted);
            answers[answer]++;
        }
        cr_assert(agrees, "round %u", round);
        spki_release_code_map(&map);
    }
    for (size_t i = 0; i < SPKI_CODE_ANSWER_COUNT; i++) {
        cr_assert_gt(answers[i], 100);
    }
}
