#include "base/error.h"
#include "hotspot/decoder.h"
#include "io/input.h"

#include <inttypes.h>

static spk_status record_method(spk_hotspot_decoder *decoder, const spk_hotspot_method *method,
                                spk_recorder *recorder, spk_error *error) {
    spk_recorder_reset(recorder);
    spk_set_code_size(recorder, method->code_size);
    spk_set_frame_size(recorder, method->frame_size);
    spk_status status = spk_hotspot_begin_method(decoder, method, error);
    while (status == SPK_OK && spk_hotspot_has_next_site(decoder)) {
        spk_ir_clear(decoder->ir);
        status = spk_hotspot_decode_site(decoder, error);
        if (status != SPK_OK) {
            break;
        }
        const spk_ir_site *site = decoder->ir->sites.items;
        spk_ir_record_site(decoder->ir, site, recorder);
        const spk_error *latched = spk_recorder_error(recorder);
        if (latched->status != SPK_OK) {
            /* What would be a host's misuse of the API is the capture's fault here. */
            status = latched->status == SPK_ERROR_MISUSE ? SPK_ERROR_BAD_INPUT : latched->status;
            spk_fail(error, status, "the site at pc %" PRIu32 ": %s", site->pc, latched->message);
        }
    }
    return status;
}

spk_status spk_hotspot_read(spk_input *input, spk_recorder *recorder, spk_unit_callback *take,
                            void *context, uint64_t *cut_line, const spk_allocator *allocator,
                            spk_error *error) {
    spk_allocator heap = spk_allocator_or_libc(allocator);
    spk_ir ir = {0};
    spk_hotspot_capture capture = {.input = input, .allocator = &heap};
    spk_hotspot_decoder decoder = {.allocator = &heap, .ir = &ir};
    spk_error *cause = &capture.error;
    while (cause->status == SPK_OK && spk_hotspot_read_method(&capture)) {
        spk_status status = record_method(&decoder, &capture.method, recorder, cause);
        cause->status = status ? status : take(context, &capture.method.info, recorder, cause);
        cause->line = spk_input_line_number(input);
    }
    if (cut_line) {
        *cut_line = capture.cut_line;
    } else if (capture.cut_line) {
        spk_fail_at(cause, SPK_ERROR_BAD_INPUT, capture.cut_line, "the last line is cut off");
    }
    spk_hotspot_release_decoder(&decoder);
    spk_hotspot_release_capture(&capture);
    spk_ir_release(&ir, &heap);
    if (cause->status != SPK_OK && error) {
        *error = *cause;
    }
    return cause->status;
}
