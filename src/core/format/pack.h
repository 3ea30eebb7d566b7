/* From a draft to a blob: plans each section, which settles the header, then writes them in order.
 */
#ifndef SPKI_FORMAT_PACK_H
#define SPKI_FORMAT_PACK_H

#include "format/dictionary.h"
#include "format/maps.h"

/* Kept from unit to unit for its memory. */
typedef struct spki_packer {
    spki_dictionary_plan dictionary;
    spki_maps_plan maps;
    spk_stream blob;
} spki_packer;

void spki_packer_init(spki_packer *packer, const spk_allocator *allocator);
void spki_packer_release(spki_packer *packer, const spk_allocator *allocator);

/* The draft's sites are sorted. The result is in `packer->blob`. */
spk_status spki_pack(spki_packer *packer, const spk_allocator *allocator, const spki_draft *draft,
                     spk_error *error);

#endif
