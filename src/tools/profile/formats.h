/* The readers and writers of profile files, and the numbers of LLVM's binary formats. */
#ifndef SPKI_PROFILE_FORMATS_H
#define SPKI_PROFILE_FORMATS_H

#include "io/binary.h"
#include "io/printer.h"
#include "profile/model.h"

/* The readers fill an empty profile. */
spk_status spki_read_text_profile(spk_profile *profile, spk_input *input, spk_error *error);
spk_status spki_read_binary_profile(spk_profile *profile, spk_bytes file, spk_error *error);

/* The writers leave a failed write latched in the printer. */
spk_status spki_write_text_profile(const spk_profile *profile, spki_printer *out, spk_error *error);
spk_status spki_write_extbinary_profile(const spk_profile *profile, spki_printer *out,
                                        spk_error *error);
spk_status spki_write_folded_profile(const spk_profile *profile, spki_printer *out,
                                     spk_error *error);

/* After a location, LLVM 22 takes this for the start of a line of vtable counts. */
#define SPKI_VTABLES_PREFIX "vtables "

/* A comment of the text form, which other readers pass over. A number follows. */
#define SPKI_RUN_SAMPLES_NOTE "# samples in the run: "

/* "12" or "12.3". */
void spki_print_location(spki_printer *out, spk_location location);
void spki_print_spaces(spki_printer *out, size_t count);

static inline spk_bytes spki_name_bytes(const spki_name *name) {
    return (spk_bytes){name->text, name->size};
}

/* The summary section, from which a compiler learns what counts as hot. */
void spki_put_profile_summary(spki_byte_builder *out, const spk_profile *profile);

/* ---- The binary formats ---- */

#define SPKI_PROFILE_MAGIC UINT64_C(0x5350524f46343200) /* its low byte is the kind */
enum { SPKI_PROFILE_MAGIC_BYTES = 9, SPKI_PROFILE_VERSION = 103 };
enum { SPKI_KIND_COMPACT = 2, SPKI_KIND_EXTBINARY = 4, SPKI_KIND_RAW = 0xff };

static inline bool spki_starts_as_binary_profile(spk_bytes start) {
    spki_byte_reader reader = spki_byte_reader_of(start);
    return spki_take_uleb(&reader) >> 8 == SPKI_PROFILE_MAGIC >> 8;
}

enum {
    SPKI_SECTION_SUMMARY = 1,
    SPKI_SECTION_NAMES = 2,
    SPKI_SECTION_SYMBOLS = 3,
    SPKI_SECTION_OFFSETS = 4,
    SPKI_SECTION_METADATA = 5,
    SPKI_SECTION_CONTEXTS = 6,
    SPKI_SECTION_FUNCTIONS = 32
};

/* The low half of a section's flags is common to all types, and the high half is its own. */
enum { SPKI_SECTION_COMPRESSED = 1, SPKI_SECTION_FLAT = 2 };
enum {
    SPKI_SUMMARY_PARTIAL = 1,
    SPKI_SUMMARY_CONTEXTS = 2,
    SPKI_SUMMARY_FLOW_DISCRIMINATORS = 4,
    SPKI_SUMMARY_PREINLINED = 16,
    SPKI_SUMMARY_VTABLES = 32
};
enum { SPKI_NAMES_MD5 = 1, SPKI_NAMES_FIXED_WIDTH = 2, SPKI_NAMES_UNIQUE_SUFFIXES = 4 };
enum { SPKI_OFFSETS_ORDERED = 1 };
enum { SPKI_METADATA_CHECKSUMS = 1, SPKI_METADATA_ATTRIBUTES = 2 };

#endif
