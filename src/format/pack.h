/* From a draft to a blob: plans each section, which settles the header, then writes them in order.
 */
#ifndef SPK_FORMAT_PACK_H
#define SPK_FORMAT_PACK_H

#include "format/dictionary.h"
#include "format/maps.h"

/* Kept from unit to unit for its memory. */
typedef struct spk_packer {
    spk_dictionary_plan dictionary;
    spk_maps_plan maps;
    spk_stream blob;
} spk_packer;

void spk_packer_init(spk_packer *packer, const spk_allocator *allocator);
void spk_packer_release(spk_packer *packer, const spk_allocator *allocator);

/* The draft's sites are sorted. The result is in `packer->blob`. */
spk_status spk_pack(spk_packer *packer, const spk_allocator *allocator, const spk_draft *draft,
                    spk_error *error);

#endif
