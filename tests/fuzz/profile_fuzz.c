/* Any bytes as a profile. What is accepted must come back unchanged from each format that carries
 * it, and must be safe to fold, print, check and merge. */
#include "fuzz/checks.h"

#include <scopepack/profile.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT_LIMIT = 1 << 20 };

static spk_profile *read_profile(const void *data, size_t size) {
    spk_input *input;
    spk_profile *profile;
    require(spk_input_open_memory(&input, data, size, NULL, NULL) == SPK_OK);
    spk_profile_read(&profile, input, NULL, NULL);
    spk_input_close(input);
    return profile;
}

static bool write_profile(const spk_profile *profile, spk_profile_format format, spk_buffer *out) {
    out->size = 0;
    spk_writer writer = spk_buffer_writer(out);
    return spk_profile_write(profile, format, &writer, NULL) == SPK_OK;
}

static void require_round_trip(const spk_profile *profile, spk_profile_format format,
                               spk_buffer *first, spk_buffer *second) {
    if (write_profile(profile, format, first)) {
        spk_profile *again = read_profile(first->data, first->size);
        require(again && write_profile(again, format, second) && first->size == second->size &&
                memcmp(first->data, second->data, first->size) == 0);
        spk_profile_destroy(again);
    }
}

static void require_callers(void *context, const spk_contradiction *found) {
    (void)context;
    require(found->caller_count > 0 && found->calls > found->head);
}

static void exercise(spk_profile *profile, spk_buffer *out) {
    write_profile(profile, SPK_PROFILE_FOLDED, out);
    spk_samples *functions[8];
    size_t count = spk_profile_functions(profile, functions, 8);
    for (size_t i = 0; count <= 8 && i < count; i++) {
        spk_writer writer = spk_buffer_writer(out);
        spk_samples_print(functions[i], spk_samples_entry_count(functions[i]), true, &writer, NULL);
    }
    spk_check_options options = {.struct_size = sizeof options, .report = require_callers};
    spk_check_result result;
    require(spk_profile_check(profile, &options, &result, NULL) == SPK_OK);

    spk_profile *sum = read_profile("main:1:1\n 1: 1 Tax.rate:1\n", 26);
    spk_profile_merge(sum, profile, 3, NULL);
    spk_profile_merge(profile, sum, 1, NULL);
    spk_profile_destroy(sum);
}

/* Text does not keep apart a GUID and a name of digits, so the two order differently. */
static bool may_hold_guids(const uint8_t *data, size_t size) {
    return size > 0 && data[0] == 0x84;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char room[2][OUTPUT_LIMIT];
    spk_buffer first = {room[0], OUTPUT_LIMIT, 0};
    spk_buffer second = {room[1], OUTPUT_LIMIT, 0};
    spk_profile *profile = read_profile(data, size);
    if (!profile) {
        return 0;
    }
    if (may_hold_guids(data, size)) {
        write_profile(profile, SPK_PROFILE_TEXT, &first);
    } else {
        require_round_trip(profile, SPK_PROFILE_TEXT, &first, &second);
    }
    require_round_trip(profile, SPK_PROFILE_EXTBINARY, &first, &second);
    exercise(profile, &first);
    spk_profile_destroy(profile);
    return 0;
}
