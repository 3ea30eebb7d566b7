#include "profile/formats.h"

#include "base/error.h"
#include "io/input.h"

static spk_status read_any_format(spk_profile *profile, spk_input *input, spk_error *error) {
    if (!spki_starts_as_binary_profile(spki_input_peek(input, SPKI_PROFILE_MAGIC_BYTES))) {
        return spki_read_text_profile(profile, input, error);
    }
    spk_bytes file;
    spk_status status = spki_input_read_all(input, SPK_MAX_BINARY_PROFILE_BYTES, &file, error);
    return status == SPK_OK ? spki_read_binary_profile(profile, file, error) : status;
}

spk_status spk_profile_read(spk_profile **profile, spk_input *input, const spk_allocator *allocator,
                            spk_error *error) {
    *profile = spk_profile_create(allocator);
    spk_status status =
        *profile ? read_any_format(*profile, input, error) : spki_fail_memory(error);
    if (status != SPK_OK) {
        spk_profile_destroy(*profile);
        *profile = NULL;
    }
    return status;
}

static spk_status write_format(const spk_profile *profile, spk_profile_format format,
                               spki_printer *out, spk_error *error) {
    switch (format) {
    case SPK_PROFILE_TEXT: return spki_write_text_profile(profile, out, error);
    case SPK_PROFILE_EXTBINARY: return spki_write_extbinary_profile(profile, out, error);
    case SPK_PROFILE_FOLDED: return spki_write_folded_profile(profile, out, error);
    }
    return spki_fail(error, SPK_ERROR_MISUSE, "there is no profile format %d", (int)format);
}

spk_status spk_profile_write(const spk_profile *profile, spk_profile_format format,
                             const spk_writer *writer, spk_error *error) {
    if (!profile) {
        return spki_fail_memory(error);
    }
    spki_printer out;
    spki_printer_start(&out, writer);
    spk_status status = write_format(profile, format, &out, error);
    return status == SPK_OK ? spki_printer_flush(&out, error) : status;
}

void spki_print_location(spki_printer *out, spk_location location) {
    spki_print_unsigned(out, location.line);
    if (location.discriminator != 0) {
        spki_print(out, ".");
        spki_print_unsigned(out, location.discriminator);
    }
}

void spki_print_spaces(spki_printer *out, size_t count) {
    static const char spaces[] = "                                                                ";
    for (; count > sizeof spaces - 1; count -= sizeof spaces - 1) {
        spki_print(out, spaces);
    }
    spki_print_bytes(out, spaces, count);
}
