#include "stream/bit_reader.h"

#include <scopepack/stream.h>

typedef struct SPKI_MAY_ALIAS read_stream_state {
    spki_span span;
    uint64_t at, end;
    spk_status status;
} read_stream_state;

_Static_assert(sizeof(read_stream_state) <= sizeof(spk_read_stream), "it fits the opaque words");

static spki_bit_reader begin_read(spk_read_stream *stream) {
    read_stream_state *state = (read_stream_state *)stream;
    return spki_reader_at(&state->span, state->at);
}

/* Keeps a read that stayed inside the data. Otherwise latches the error and gives 0. */
static uint64_t end_read(spk_read_stream *stream, const spki_bit_reader *reader, uint64_t result) {
    read_stream_state *state = (read_stream_state *)stream;
    if (state->status == SPK_OK && (reader->overflowed || reader->at > state->end)) {
        state->status = SPK_ERROR_BAD_INPUT;
    }
    if (state->status != SPK_OK) {
        return 0;
    }
    state->at = reader->at;
    return result;
}

void spk_read_stream_open(spk_read_stream *stream, const void *data, size_t size, size_t offset) {
    read_stream_state *state = (read_stream_state *)stream;
    state->span = spki_span_of(data, size);
    state->at = (uint64_t)SPKI_MIN(offset, size) * 8;
    state->end = (uint64_t)size * 8;
    state->status = offset <= size ? SPK_OK : SPK_ERROR_BAD_INPUT;
}

spk_status spk_read_stream_status(const spk_read_stream *stream) {
    return ((const read_stream_state *)stream)->status;
}

size_t spk_read_stream_next_group(spk_read_stream *stream) {
    read_stream_state *state = (read_stream_state *)stream;
    state->at = (state->at + 7) & ~(uint64_t)7;
    return (size_t)(state->at / 8);
}

uint64_t spk_read_stream_bits(spk_read_stream *stream, unsigned width) {
    read_stream_state *state = (read_stream_state *)stream;
    if (width > 64 && state->status == SPK_OK) {
        state->status = SPK_ERROR_MISUSE;
    }
    spki_bit_reader reader = begin_read(stream);
    return end_read(stream, &reader, spki_get_wide(&reader, SPKI_MIN(width, 64)));
}

bool spk_read_stream_bool(spk_read_stream *stream) {
    return spk_read_stream_bits(stream, 1) != 0;
}

static uint64_t read_number(spk_read_stream *stream, uint64_t most) {
    spki_bit_reader reader = begin_read(stream);
    return end_read(stream, &reader, spki_get_number64(&reader, most));
}

uint32_t spk_read_stream_u32(spk_read_stream *stream) {
    return (uint32_t)read_number(stream, UINT32_MAX);
}

int32_t spk_read_stream_i32(spk_read_stream *stream) {
    return (int32_t)spki_unzigzag(read_number(stream, UINT32_MAX));
}

uint64_t spk_read_stream_u64(spk_read_stream *stream) {
    return read_number(stream, UINT64_MAX);
}

int64_t spk_read_stream_i64(spk_read_stream *stream) {
    return (int64_t)spki_unzigzag(read_number(stream, UINT64_MAX));
}

static uint64_t read_high_bytes(spk_read_stream *stream, unsigned size) {
    spki_bit_reader reader = begin_read(stream);
    unsigned kept = (unsigned)spki_get_number64(&reader, size);
    uint64_t bits = kept ? spki_get_wide(&reader, 8 * kept) << 8 * (size - kept) : 0;
    return end_read(stream, &reader, bits);
}

float spk_read_stream_float(spk_read_stream *stream) {
    uint32_t bits = (uint32_t)read_high_bytes(stream, sizeof bits);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double spk_read_stream_double(spk_read_stream *stream) {
    uint64_t bits = read_high_bytes(stream, sizeof bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
