/* The whole body of a unit that has only pcs and maps of stack slots of one type, as a WebAssembly
 * engine has by the hundred thousand: a description of the slots, then a bitmap for each site. Such
 * a unit needs no dictionary, and its header is short. */
#ifndef SPK_FORMAT_SLOT_MAPS_H
#define SPK_FORMAT_SLOT_MAPS_H

#include "format/draft.h"

/* Bit i stands for the slot at offset (first + i) << shift. */
typedef struct spk_slots {
    uint8_t type;
    unsigned shift;
    int32_t first;
    uint32_t width;
} spk_slots;

/* The bits that the body would take, or UINT64_MAX if the unit holds anything else. */
uint64_t spk_plan_slot_maps(const spk_draft *draft, const spk_layout *layout, spk_slots *slots);
void spk_put_slot_maps(spk_bit_writer *writer, const spk_draft *draft, const spk_slots *slots);

/* Leaves `reader` at the first site's bitmap. */
spk_slots spk_get_slots(spk_bit_reader *reader);

uint64_t spk_slot_maps_end(const spk_layout *layout);
const char *spk_check_slot_maps(const spk_layout *layout);

#endif
