#include <scopepack/base.h>
#include <string.h>

spk_status spk_write_to_buffer(void *context, const spk_bytes *parts, size_t count) {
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

spk_status spk_write_to_file(void *context, const spk_bytes *parts, size_t count) {
    FILE *file = context;
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size && fwrite(parts[i].data, parts[i].size, 1, file) != 1) {
            return SPK_ERROR_IO;
        }
    }
    return SPK_OK;
}
