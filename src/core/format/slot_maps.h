/* The whole body of a unit that has only pcs and maps of stack slots of one type, as a WebAssembly
 * engine has by the hundred thousand: a description of the slots, then a bitmap for each site. Such
 * a unit needs no dictionary, and its header is short. */
#ifndef SPKI_FORMAT_SLOT_MAPS_H
#define SPKI_FORMAT_SLOT_MAPS_H

#include "format/draft.h"

/* Bit i stands for the slot at offset (first + i) << shift. */
typedef struct spki_slots {
    uint8_t type;
    unsigned shift;
    int32_t first;
    uint32_t width;
} spki_slots;

/* The bits that the body would take, or UINT64_MAX if the unit holds anything else. */
uint64_t spki_plan_slot_maps(const spki_draft *draft, const spki_layout *layout, spki_slots *slots);
void spki_put_slot_maps(spki_bit_writer *writer, const spki_draft *draft, const spki_slots *slots);

/* Leaves `reader` at the first site's bitmap. */
spki_slots spki_get_slots(spki_bit_reader *reader);

uint64_t spki_slot_maps_end(const spki_layout *layout);
const char *spki_check_slot_maps(const spki_layout *layout);

#endif
