/* Gives each distinct value and root its place in the unit's dictionary. */
#include "record/state.h"

static uint32_t find_or_add_entry(spk_recorder *recorder, spk_value entry) {
    spki_index *index = &recorder->dictionary_index;
    uint64_t head = spki_head_of(entry);
    uint32_t hash = spki_hash_end(spki_hash_word(recorder->seed, head), entry.bits);
    for (uint32_t i = spki_first_candidate(index, hash); i; i = spki_next_candidate(index, i)) {
        const spk_value *known = &recorder->draft.dictionary.items[i - 1];
        if (spki_head_of(*known) == head && known->bits == entry.bits) {
            return i - 1;
        }
    }
    /* Only a new value needs checking, and few are new. */
    const char *fault =
        spki_entry_root_kind(entry) == SPK_ROOT_PLAIN ? spki_check_value(entry) : NULL;
    uint32_t added = (uint32_t)recorder->draft.dictionary.count;
    if (fault) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else if (!SPKI_PUSH(&recorder->allocator, recorder->draft.dictionary, entry) ||
               !spki_index_add(index, &recorder->allocator, hash)) {
        spki_latch_memory(recorder);
    }
    return added;
}

uint32_t spki_index_of(spk_recorder *recorder, spk_value entry) {
    uint32_t index = find_or_add_entry(recorder, entry);
    spki_recent_value *slot = spki_recent_slot(recorder, entry);
    if (entry.kind < SPK_NODE && entry.bits == 0 && slot != recorder->recent &&
        recorder->phase != SPKI_FAILED) {
        *slot = (spki_recent_value){spki_head_of(entry), index, true, spki_is_place(entry)};
    }
    return index;
}

void spki_cut_dictionary(spk_recorder *recorder, size_t count) {
    for (size_t i = count; i < recorder->draft.dictionary.count; i++) {
        *spki_recent_slot(recorder, recorder->draft.dictionary.items[i]) = (spki_recent_value){0};
    }
    recorder->draft.dictionary.count = count;
    spki_index_cut(&recorder->dictionary_index, count);
}
