/* Gives each distinct value and root its place in the unit's dictionary. */
#include "record/state.h"

/* Only a new value needs checking, and few are new. */
SPKI_INLINE bool add_entry(spk_recorder *recorder, spk_value entry) {
    const char *fault =
        spki_entry_root_kind(entry) == SPK_ROOT_PLAIN ? spki_check_value(entry) : NULL;
    if (fault) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else if (!SPKI_PUSH(&recorder->allocator, recorder->draft.dictionary, entry)) {
        spki_latch_memory(recorder);
    }
    return recorder->phase != SPKI_FAILED;
}

static SPKI_NOINLINE uint32_t index_by_hash(spk_recorder *recorder, spk_value entry) {
    spki_index *index = &recorder->dictionary_index;
    uint64_t head = spki_head_of(entry);
    uint32_t hash = spki_hash_end(
        spki_hash_word(recorder->seed, spki_hash_word(recorder->seed, 0, head), entry.bits));
    for (uint32_t i = spki_first_candidate(index, hash); i; i = spki_next_candidate(index, i)) {
        uint32_t found = recorder->indexed.items[i - 1];
        const spk_value *known = &recorder->draft.dictionary.items[found];
        if (spki_head_of(*known) == head && known->bits == entry.bits) {
            return found;
        }
    }
    uint32_t added = (uint32_t)recorder->draft.dictionary.count;
    if (add_entry(recorder, entry) && !(SPKI_PUSH(&recorder->allocator, recorder->indexed, added) &&
                                        spki_index_add(index, &recorder->allocator, hash))) {
        spki_latch_memory(recorder);
    }
    return added;
}

static SPKI_NOINLINE uint32_t index_by_slot(spk_recorder *recorder, spk_value entry,
                                            spki_known_value *slot) {
    uint32_t index = (uint32_t)recorder->draft.dictionary.count;
    if (add_entry(recorder, entry)) {
        uint64_t is_low_root = spki_is_place(entry) & (index < SPKI_LOW_ROOTS);
        *slot = (spki_known_value){spki_head_of(entry),
                                   is_low_root << index % SPKI_LOW_ROOTS,
                                   index,
                                   spki_is_place(entry),
                                   sizeof(spki_live_slot),
                                   spki_lane_step(index)};
    }
    return index;
}

uint32_t spki_index_of(spk_recorder *recorder, spk_value entry) {
    if (!SPKI_FOR_SPEED) {
        return index_by_hash(recorder, entry);
    }
    spki_known_value *slot = spki_slot_of(recorder, entry);
    if (spki_is_known(slot, entry)) {
        return slot->index;
    }
    if (slot->head || slot == recorder->known || entry.kind >= SPK_NODE || entry.bits) {
        return index_by_hash(recorder, entry);
    }
    return index_by_slot(recorder, entry, slot);
}

void spki_cut_dictionary(spk_recorder *recorder, size_t count) {
    for (size_t i = count; SPKI_FOR_SPEED && i < recorder->draft.dictionary.count; i++) {
        spki_known_value *slot = spki_slot_of(recorder, recorder->draft.dictionary.items[i]);
        if (slot->index >= count) {
            *slot = (spki_known_value){0};
        }
    }
    recorder->draft.dictionary.count = count;
    size_t kept = count ? recorder->indexed.count : 0;
    while (kept && recorder->indexed.items[kept - 1] >= count) {
        kept--;
    }
    recorder->indexed.count = kept;
    spki_index_cut(&recorder->dictionary_index, kept);
}
