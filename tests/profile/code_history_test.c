#include "profile/code_history.h"
#include "profile_support.h"

TestSuite(code_history, .timeout = 120);

static spki_code_answer search_all(const spki_code_history *history, uint64_t address,
                                   const uint64_t *time, const spki_code_range **latest) {
    size_t candidates = 0;
    size_t as_late = 0;
    *latest = NULL;
    for (size_t i = 0; i < history->ranges.count; i++) {
        const spki_code_range *range = &history->ranges.items[i];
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

static bool holds_throughout(const spki_code_history *history, uint64_t address, uint64_t time) {
    spki_code_finding first = spki_find_code(history, address, &time);
    bool holds = first.from <= time && time < first.until;
    for (uint64_t other = first.from; other < first.until && other < 50; other++) {
        spki_code_finding found = spki_find_code(history, address, &other);
        holds &= found.answer == first.answer && found.range == first.range;
    }
    return holds;
}

Test(code_history, agrees_with_a_search_of_all_ranges) {
    spk_allocator allocator = spki_allocator_or_libc(NULL);
    size_t answers[SPKI_CODE_ANSWER_COUNT] = {0};
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 300; round++) {
        spki_code_history history = {.allocator = &allocator};
        for (size_t unit = 0; unit < round % 24; unit++) {
            spki_code_range range = {.start = random_below(&seed, 60), .unit = unit};
            range.end = range.start + random_below(&seed, 30);
            range.load_time = random_below(&seed, 20);
            range.unload_time = range.load_time + random_below(&seed, 20);
            cr_assert(SPKI_PUSH(&allocator, history.ranges, range));
        }
        cr_assert(spki_index_code_history(&history));
        bool agrees = true;
        for (uint64_t address = 0; address < 100; address++) {
            uint64_t time = random_below(&seed, 30);
            const spki_code_range *wanted;
            spki_code_finding found = spki_find_code(&history, address, time % 5 ? &time : NULL);
            agrees &=
                found.answer == search_all(&history, address, time % 5 ? &time : NULL, &wanted) &&
                (found.answer != SPKI_CODE_FOUND || found.range == wanted);
            answers[found.answer]++;
            history.lateness = round % 4;
            agrees &= holds_throughout(&history, address, time);
            history.lateness = 0;
        }
        cr_assert(agrees, "round %u", round);
        spki_release_code_history(&history);
    }
    for (size_t i = 0; i < SPKI_CODE_ANSWER_COUNT; i++) {
        cr_assert_gt(answers[i], 100);
    }
}
