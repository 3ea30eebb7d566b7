#include "profile/formats.h"

#include "base/error.h"
#include "io/input.h"

static spk_status read_any_format(spk_profile *profile, spk_input *input, spk_error *error) {
    if (!spk_starts_as_binary_profile(spk_input_peek(input, SPK_PROFILE_MAGIC_BYTES))) {
        return spk_read_text_profile(profile, input, error);
    }
    spk_bytes file;
    spk_status status = spk_input_read_all(input, SPK_MAX_BINARY_PROFILE_BYTES, &file, error);
    return status == SPK_OK ? spk_read_binary_profile(profile, file, error) : status;
}

spk_status spk_profile_read(spk_profile **profile, spk_input *input, const spk_allocator *allocator,
                            spk_error *error) {
    *profile = spk_profile_create(allocator);
    spk_status status = *profile ? read_any_format(*profile, input, error) : spk_fail_memory(error);
    if (status != SPK_OK) {
        spk_profile_destroy(*profile);
        *profile = NULL;
    }
    return status;
}

static spk_status write_format(const spk_profile *profile, spk_profile_format format,
                               spk_printer *out, spk_error *error) {
    switch (format) {
    case SPK_PROFILE_TEXT: return spk_write_text_profile(profile, out, error);
    case SPK_PROFILE_EXTBINARY: return spk_write_extbinary_profile(profile, out, error);
    case SPK_PROFILE_FOLDED: return spk_write_folded_profile(profile, out, error);
    }
    return spk_fail(error, SPK_ERROR_MISUSE, "there is no profile format %d", (int)format);
}

spk_status spk_profile_write(const spk_profile *profile, spk_profile_format format,
                             const spk_writer *writer, spk_error *error) {
    if (!profile) {
        return spk_fail_memory(error);
    }
    spk_printer out;
    spk_printer_start(&out, writer);
    spk_status status = write_format(profile, format, &out, error);
    return status == SPK_OK ? spk_printer_flush(&out, error) : status;
}

void spk_print_location(spk_printer *out, spk_location location) {
    spk_print_unsigned(out, location.line);
    if (location.discriminator != 0) {
        spk_print(out, ".");
        spk_print_unsigned(out, location.discriminator);
    }
}

void spk_print_spaces(spk_printer *out, size_t count) {
    static const char spaces[] = "                                                                ";
    for (; count > sizeof spaces - 1; count -= sizeof spaces - 1) {
        spk_print(out, spaces);
    }
    spk_print_bytes(out, spaces, count);
}
