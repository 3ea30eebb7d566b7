/* Sorts the sites, packs the blob, and hands it out. */
#include "base/sized.h"
#include "record/state.h"

enum { PLACE_BITS = 24, FEW_SITES = 48, DIGIT_BITS = 8, DIGIT_COUNT = 1 << DIGIT_BITS };

_Static_assert(SPK_MAX_SITES <= 1U << PLACE_BITS, "a site's place fits under a pc in a sort key");

/* ---- Sorting, without qsort, which may call malloc ---- */

static uint64_t site_order(const spki_draft_site *site) {
    return (site->pc + (uint64_t)1) & spki_all_if(site->has_pc);
}

static void sort_by_insertion(uint64_t *keys, size_t count) {
    for (size_t i = 1; i < count; i++) {
        uint64_t key = keys[i];
        size_t place = i;
        for (; place > 0 && keys[place - 1] > key; place--) {
            keys[place] = keys[place - 1];
        }
        keys[place] = key;
    }
}

/* Stable, so the places need no pass. Returns whichever of the two arrays holds the result. */
static uint64_t *sort_by_radix(uint64_t *keys, uint64_t *spare, size_t count, uint64_t key_bits) {
    for (unsigned shift = PLACE_BITS; shift < spki_width(key_bits); shift += DIGIT_BITS) {
        uint32_t next[DIGIT_COUNT + 1] = {0};
        for (size_t i = 0; i < count; i++) {
            next[(keys[i] >> shift) % DIGIT_COUNT + 1]++;
        }
        for (size_t digit = 1; digit < DIGIT_COUNT; digit++) {
            next[digit] += next[digit - 1];
        }
        for (size_t i = 0; i < count; i++) {
            spare[next[(keys[i] >> shift) % DIGIT_COUNT]++] = keys[i];
        }
        uint64_t *sorted = spare;
        spare = keys;
        keys = sorted;
    }
    return keys;
}

static bool is_sorted(const spki_draft_site *sites, size_t count) {
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        sorted &= site_order(&sites[i - 1]) <= site_order(&sites[i]);
    }
    return sorted;
}

/* False when out of memory. */
static bool sort_sites(spk_recorder *recorder) {
    spki_draft *draft = &recorder->draft;
    size_t count = draft->sites.count;
    recorder->numbers.count = 0;
    if (is_sorted(draft->sites.items, count)) {
        return true;
    }
    if (!SPKI_RESERVE(&recorder->allocator, recorder->sort_keys, 2 * count) ||
        !SPKI_RESERVE(&recorder->allocator, recorder->numbers, count) ||
        !SPKI_RESERVE(&recorder->allocator, draft->sites, 2 * count)) {
        return false;
    }
    spki_draft_site *sites = draft->sites.items;
    uint64_t *keys = recorder->sort_keys.items;
    uint64_t key_bits = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = site_order(&sites[i]) << PLACE_BITS | i;
        key_bits |= keys[i];
    }
    if (SPKI_FOR_SPEED && count <= FEW_SITES) {
        sort_by_insertion(keys, count);
    } else {
        keys = sort_by_radix(keys, keys + count, count, key_bits);
    }
    const spki_draft_site *recorded = memcpy(sites + count, sites, count * sizeof *sites);
    for (size_t i = 0; i < count; i++) {
        size_t place = (size_t)(keys[i] & spki_mask(PLACE_BITS));
        sites[i] = recorded[place];
        recorder->numbers.items[place] = (uint32_t)i;
    }
    recorder->numbers.count = count;
    return true;
}

/* ---- The blob ---- */

/* Messages count sites in the order of recording. */
static SPKI_COLD uint32_t recorded_place(const spk_recorder *recorder, uint32_t number) {
    for (uint32_t place = 0; place < recorder->numbers.count; place++) {
        if (recorder->numbers.items[place] == number) {
            return place;
        }
    }
    return number;
}

static void pack_unit(spk_recorder *recorder) {
    if (!sort_sites(recorder) || !spki_list_details(recorder)) {
        spki_latch_memory(recorder);
        return;
    }
    uint32_t full_site = SPK_NO_SITE;
    spk_status status = spki_pack(recorder->packer, &recorder->draft, &recorder->blob, &full_site,
                                  &recorder->error);
    if (full_site != SPK_NO_SITE) {
        spki_place_error(&recorder->error, "site", recorded_place(recorder, full_site));
    }
    recorder->phase = status == SPK_OK ? SPKI_FINISHED : SPKI_FAILED;
}

static bool is_finished(const spk_recorder *recorder) {
    return recorder && recorder->phase == SPKI_FINISHED;
}

spk_status spk_finish(spk_recorder *recorder, size_t *blob_size) {
    if (!is_finished(recorder) && spki_expect(recorder, SPKI_BETWEEN_SITES, __func__)) {
        pack_unit(recorder);
    }
    if (blob_size) {
        *blob_size = is_finished(recorder) ? recorder->blob.size : 0;
    }
    return spk_recorder_error(recorder)->status;
}

uint32_t spk_site_number(const spk_recorder *recorder, spk_site_handle site) {
    uint32_t place = spki_ticket_place(site);
    if (!is_finished(recorder) || place >= recorder->draft.sites.count) {
        return SPK_NO_SITE;
    }
    uint32_t number = recorder->numbers.count ? recorder->numbers.items[place] : place;
    return recorder->draft.sites.items[number].serial == spki_ticket_serial(site) ? number
                                                                                  : SPK_NO_SITE;
}

spk_status spk_write_blob(const spk_recorder *recorder, const spk_writer *writer) {
    if (!recorder || recorder->phase == SPKI_FAILED) {
        return spk_recorder_error(recorder)->status;
    }
    spk_writer taken;
    if (!is_finished(recorder) || spki_take_writer(&taken, writer, NULL) != SPK_OK) {
        return SPK_ERROR_MISUSE;
    }
    return taken.write(taken.context, &recorder->blob, 1);
}

spk_status spk_copy_blob(const spk_recorder *recorder, void *destination, size_t capacity) {
    spk_buffer buffer = {destination, destination ? capacity : 0, 0};
    spk_writer writer = spk_buffer_writer(&buffer);
    return spk_write_blob(recorder, &writer);
}
