/* The list that values are appended to, for add_values.c and add_frames.c. */
#ifndef SPKI_RECORD_OPEN_LIST_H
#define SPKI_RECORD_OPEN_LIST_H

#include "record/state.h"

uint32_t spki_intern_live_value(spk_recorder *recorder, spk_value value);

/* The list has room for them all. */
void spki_append_any(spk_recorder *recorder, const spk_value *value, const spk_value *end);

/* Returns the offset of the list's group. */
uint32_t spki_share_open_list(spk_recorder *recorder, uint32_t local_count, uint32_t monitors,
                              uint32_t method);

void spki_close_frame(spk_recorder *recorder);

SPKI_INLINE void spki_clear_list(spk_recorder *recorder) {
    recorder->list_count = recorder->list_index_bits = 0;
    recorder->list_end = recorder->list_entries.items;
}

SPKI_INLINE void spki_open_list(spk_recorder *recorder, spki_open_list_kind kind) {
    spki_clear_list(recorder);
    recorder->list_kind = kind;
    recorder->list_room = recorder->list_capacity;
}

/* Appends values for as long as they are known ones, and returns the first other. Which are dead
 * cannot be predicted, so each is stored as an entry, and a dead one is then overwritten. */
SPKI_INLINE const spk_value *spki_append_known(spk_recorder *recorder, const spk_value *value,
                                               const spk_value *end) {
    spki_live_slot *entry = recorder->list_end;
    uint32_t index_bits = recorder->list_index_bits;
    uint32_t slot = recorder->list_count;
    for (; SPKI_FOR_SPEED && value != end; value++, slot++) {
        const spki_known_value *known = spki_slot_of(recorder, *value);
        entry->slot = slot;
        if (!spki_is_known(known, *value)) {
            break;
        }
        index_bits |= entry->index = known->index;
        entry = (spki_live_slot *)((char *)entry + known->entry_size);
    }
    recorder->list_end = entry;
    recorder->list_index_bits = index_bits;
    recorder->list_count = slot;
    return value;
}

#endif
