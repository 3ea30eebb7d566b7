/* Gives each distinct value and root its place in the unit's dictionary. */
#include "record/state.h"

static uint32_t find_or_add_entry(spk_recorder *recorder, spk_value entry) {
    spk_index *index = &recorder->dictionary_index;
    uint64_t head = spk_head_of(entry);
    uint32_t hash = spk_hash_end(spk_hash_word(recorder->seed, head), entry.bits);
    for (uint32_t i = spk_first_candidate(index, hash); i; i = spk_next_candidate(index, i)) {
        const spk_value *known = &recorder->draft.dictionary.items[i - 1];
        if (spk_head_of(*known) == head && known->bits == entry.bits) {
            return i - 1;
        }
    }
    /* Only a new value needs checking, and few are new. */
    const char *fault =
        spk_entry_root_kind(entry) == SPK_ROOT_PLAIN ? spk_check_value(entry) : NULL;
    uint32_t added = (uint32_t)recorder->draft.dictionary.count;
    if (fault) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else if (!SPK_PUSH(&recorder->allocator, recorder->draft.dictionary, entry) ||
               !spk_index_add(index, &recorder->allocator, hash)) {
        spk_latch_memory(recorder);
    }
    return added;
}

uint32_t spk_index_of(spk_recorder *recorder, spk_value entry) {
    uint32_t index = find_or_add_entry(recorder, entry);
    spk_recent_value *slot = spk_recent_slot(recorder, entry);
    if (entry.kind < SPK_NODE && entry.bits == 0 && slot != recorder->recent &&
        recorder->phase != SPK_FAILED) {
        *slot = (spk_recent_value){spk_head_of(entry), index, true, spk_is_place(entry)};
    }
    return index;
}

void spk_cut_dictionary(spk_recorder *recorder, size_t count) {
    for (size_t i = count; i < recorder->draft.dictionary.count; i++) {
        *spk_recent_slot(recorder, recorder->draft.dictionary.items[i]) = (spk_recent_value){0};
    }
    recorder->draft.dictionary.count = count;
    spk_index_cut(&recorder->dictionary_index, count);
}
