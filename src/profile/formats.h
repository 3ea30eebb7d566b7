/* The readers and writers of profile files, and the numbers of LLVM's binary formats. */
#ifndef SPK_PROFILE_FORMATS_H
#define SPK_PROFILE_FORMATS_H

#include "io/binary.h"
#include "io/printer.h"
#include "profile/model.h"

/* The readers fill an empty profile. */
spk_status spk_read_text_profile(spk_profile *profile, spk_input *input, spk_error *error);
spk_status spk_read_binary_profile(spk_profile *profile, spk_bytes file, spk_error *error);

/* The writers leave a failed write latched in the printer. */
spk_status spk_write_text_profile(const spk_profile *profile, spk_printer *out, spk_error *error);
spk_status spk_write_extbinary_profile(const spk_profile *profile, spk_printer *out,
                                       spk_error *error);
spk_status spk_write_folded_profile(const spk_profile *profile, spk_printer *out, spk_error *error);

/* "12" or "12.3". */
void spk_print_location(spk_printer *out, spk_location location);
void spk_print_spaces(spk_printer *out, size_t count);

static inline spk_bytes spk_name_bytes(const spk_name *name) {
    return (spk_bytes){name->text, name->size};
}

/* The summary section, from which a compiler learns what counts as hot. */
void spk_put_profile_summary(spk_byte_builder *out, const spk_profile *profile);

/* ---- The binary formats ---- */

#define SPK_PROFILE_MAGIC UINT64_C(0x5350524f46343200) /* its low byte is the kind */
enum { SPK_PROFILE_MAGIC_BYTES = 9, SPK_PROFILE_VERSION = 103 };
enum { SPK_KIND_COMPACT = 2, SPK_KIND_EXTBINARY = 4, SPK_KIND_RAW = 0xff };

static inline bool spk_starts_as_binary_profile(spk_bytes start) {
    spk_byte_reader reader = spk_byte_reader_of(start);
    return spk_take_uleb(&reader) >> 8 == SPK_PROFILE_MAGIC >> 8;
}

enum {
    SPK_SECTION_SUMMARY = 1,
    SPK_SECTION_NAMES = 2,
    SPK_SECTION_SYMBOLS = 3,
    SPK_SECTION_OFFSETS = 4,
    SPK_SECTION_METADATA = 5,
    SPK_SECTION_CONTEXTS = 6,
    SPK_SECTION_FUNCTIONS = 32
};

/* The low half of a section's flags is common to all types, and the high half is its own. */
enum { SPK_SECTION_COMPRESSED = 1, SPK_SECTION_FLAT = 2 };
enum {
    SPK_SUMMARY_PARTIAL = 1,
    SPK_SUMMARY_CONTEXTS = 2,
    SPK_SUMMARY_FLOW_DISCRIMINATORS = 4,
    SPK_SUMMARY_PREINLINED = 16
};
enum { SPK_NAMES_MD5 = 1, SPK_NAMES_FIXED_WIDTH = 2, SPK_NAMES_UNIQUE_SUFFIXES = 4 };
enum { SPK_OFFSETS_ORDERED = 1 };
enum { SPK_METADATA_CHECKSUMS = 1, SPK_METADATA_ATTRIBUTES = 2 };

#endif
