#include "base/error.h"
#include "hotspot/decoder.h"
#include "io/input.h"

#include <inttypes.h>

static spk_status record_method(spki_hotspot_decoder *decoder, const spki_hotspot_method *method,
                                spk_recorder *recorder, spk_error *error) {
    spk_recorder_reset(recorder);
    spk_set_code_size(recorder, method->code_size);
    spk_set_frame_size(recorder, method->frame_size);
    spk_set_describes(recorder, method->describes);
    spk_status status = spki_hotspot_begin_method(decoder, method, error);
    while (status == SPK_OK && spki_hotspot_has_next_site(decoder)) {
        spki_ir_clear(decoder->ir);
        status = spki_hotspot_decode_site(decoder, error);
        if (status != SPK_OK) {
            break;
        }
        const spki_ir_site *site = decoder->ir->sites.items;
        spki_ir_record_site(decoder->ir, site, recorder);
        const spk_error *latched = spk_recorder_error(recorder);
        if (latched->status != SPK_OK) {
            /* What would be a host's misuse of the API is the capture's fault here. */
            status = latched->status == SPK_ERROR_MISUSE ? SPK_ERROR_BAD_INPUT : latched->status;
            spki_fail(error, status, "the site at pc %" PRIu32 ": %s", site->pc, latched->message);
        }
    }
    return status;
}

spk_status spk_hotspot_read(spk_input *input, spk_recorder *recorder, spk_unit_callback *take,
                            void *context, uint64_t *cut_line, const spk_allocator *allocator,
                            spk_error *error) {
    spk_allocator heap = spki_allocator_or_libc(allocator);
    spki_ir ir = {0};
    spki_hotspot_capture capture = {.input = input, .allocator = &heap, .with_stubs = true};
    spki_hotspot_decoder decoder = {.allocator = &heap, .ir = &ir};
    spk_error *cause = &capture.error;
    while (cause->status == SPK_OK && spki_hotspot_read_method(&capture)) {
        spk_status status = record_method(&decoder, &capture.method, recorder, cause);
        cause->status = status ? status : take(context, &capture.method.info, recorder, cause);
        cause->line = spki_input_line_number(input);
    }
    if (cut_line) {
        *cut_line = capture.cut_line;
    } else if (capture.cut_line) {
        spki_fail_at(cause, SPK_ERROR_BAD_INPUT, capture.cut_line, "the last line is cut off");
    }
    spki_hotspot_release_decoder(&decoder);
    spki_hotspot_release_capture(&capture);
    spki_ir_release(&ir, &heap);
    if (cause->status != SPK_OK && error) {
        *error = *cause;
    }
    return cause->status;
}
