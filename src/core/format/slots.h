/* A second door to the blob's bits, for a stack walk: quick reads of the usual GC map, which has
 * only plain roots at distinct offsets in the frame. Each is false for any other map, and for none;
 * the public reads then give the answer.
 *
 * A walk meets a new unit at nearly every frame that it decodes. spk_open would be half of that
 * work, and an spk_unit is too large to keep for each unit, so the code map keeps a sketch. */
#ifndef SPKI_FORMAT_SLOTS_H
#define SPKI_FORMAT_SLOTS_H

#include <scopepack/reader.h>

enum { SPKI_MOST_SLOTS = 57 };

/* An SPK_STACK place, or one that has the same base as its neighbours. */
typedef struct spki_slot {
    int16_t offset;
    uint8_t type;
    uint8_t reserved;
} spki_slot;

typedef struct spki_slots_read {
    uint32_t site, count;
    int32_t low,
        high; /* offsets; `low` is the greater if there is none. They may not fit 16 bits */
    uint32_t other_types; /* 0 if each is SPK_REF or SPK_CREF */
} spki_slots_read;

/* `out` has room for SPKI_MOST_SLOTS. */
bool spki_read_slots(const spk_unit *unit, uint32_t site, spki_slot *out, spki_slots_read *read);

/* The part of an opened unit that leads from a pc to its map. Only a unit of moderate size has one,
 * and only if its frame size is all that it says of its steps. All zeros is none. */
typedef struct spki_sketch {
    uint16_t frame_size; /* the one field for callers */
    uint16_t site_count, buckets_at, site_rows_at, dictionary_at, map_directory_at, maps_at;
    uint8_t bucket_count, site_row_width, index_width, map_offset_width, code_width;
    uint8_t widths; /* of a tag, whether the tags are the unit's own, and of a site's number */
} spki_sketch;

spki_sketch spki_sketch_of(const spk_unit *unit);

/* The same for the site at `pc`, in the blob that was sketched. */
bool spki_read_sketched_slots(const spki_sketch *sketch, const void *blob, size_t size, uint32_t pc,
                              spki_slot *out, spki_slots_read *read);

#endif
