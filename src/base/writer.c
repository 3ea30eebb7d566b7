#include <scopepack/base.h>
#include <string.h>

static spk_status write_to_buffer(void *context, const spk_bytes *parts, size_t count) {
    spk_buffer *buffer = context;
    size_t room = buffer->size < buffer->capacity ? buffer->capacity - buffer->size : 0;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size > room) {
            return SPK_ERROR_IO;
        }
        room -= parts[i].size;
    }
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size) {
            memcpy((uint8_t *)buffer->data + buffer->size, parts[i].data, parts[i].size);
            buffer->size += parts[i].size;
        }
    }
    return SPK_OK;
}

static spk_status write_to_file(void *context, const spk_bytes *parts, size_t count) {
    FILE *file = context;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size && fwrite(parts[i].data, parts[i].size, 1, file) != 1) {
            return SPK_ERROR_IO;
        }
    }
    return SPK_OK;
}

spk_writer spk_buffer_writer(spk_buffer *buffer) {
    return (spk_writer){sizeof(spk_writer), buffer, write_to_buffer};
}

spk_writer spk_file_writer(FILE *file) {
    return (spk_writer){sizeof(spk_writer), file, write_to_file};
}
