/* Any bytes are refused as an archive, or each unit that can be dumped can be packed again. */
#include "archive/layout.h"

#include <scopepack/text.h>
#include <stdlib.h>
#include <string.h>

/* Puts right every checksum that can be found, so that the fuzzer gets past them. */
static void mend_checksums(uint8_t *data, size_t size) {
    if (size < sizeof(archive_header) + sizeof(archive_trailer)) {
        return;
    }
    archive_header *header = (archive_header *)data;
    header->checksum = to_le32(checksum(0, header, offsetof(archive_header, checksum)));
    archive_trailer *trailer = (archive_trailer *)(data + size) - 1;
    uint64_t count = from_le64(trailer->unit_count);
    if (count > (size - sizeof *trailer) / sizeof(index_entry)) {
        return;
    }
    index_entry *index = (index_entry *)trailer - count;
    for (index_entry *entry = index; entry < index + count; entry++) {
        uint64_t offset = from_le64(entry->offset), names = from_le32(entry->names_size);
        uint64_t blob = from_le32(entry->blob_size);
        if (offset <= size && names + blob <= size - offset) {
            entry->names_checksum = to_le32(checksum(0, data + offset, names));
            entry->blob_checksum = to_le32(checksum(0, data + offset + names, blob));
        }
    }
    size_t covered = count * sizeof *index + offsetof(archive_trailer, checksum);
    trailer->checksum = to_le32(checksum(0, index, covered));
}

static spk_status finish(void *context, const spk_unit_info *info, spk_recorder *recorder,
                         spk_error *error) {
    (void)context, (void)info;
    size_t size;
    spk_finish(recorder, &size);
    *error = *spk_recorder_error(recorder);
    return error->status;
}

static void dump_and_pack(spk_bytes blob, const spk_unit_info *info) {
    static char text[1 << 16];
    spk_buffer buffer = {text, sizeof text, 0};
    spk_writer writer = spk_buffer_writer(&buffer);
    spk_unit unit;
    if (spk_open(&unit, blob.data, blob.size) != SPK_OK) {
        abort();
    }
    if (spk_text_write_unit(&unit, info, &writer, NULL, NULL) != SPK_OK) {
        return;
    }
    spk_input *input;
    spk_error error;
    spk_recorder *recorder = spk_recorder_create(NULL);
    if (spk_input_open_memory(&input, text, buffer.size, NULL, &error) != SPK_OK ||
        spk_text_read(input, recorder, finish, NULL, NULL, &error) != SPK_OK) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    spk_input_close(input);
    spk_recorder_destroy(recorder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint8_t *copy = size > 0 ? malloc(size) : NULL;
    if (!copy) {
        return 0;
    }
    mend_checksums(memcpy(copy, data, size), size);
    spk_archive *archive;
    spk_archive_open(&archive, copy, size, NULL, NULL);
    for (size_t i = 0; archive && i < spk_archive_unit_count(archive); i++) {
        spk_unit_info info = {.struct_size = sizeof info};
        spk_bytes blob;
        if (spk_archive_info(archive, i, &info, NULL) == SPK_OK &&
            spk_archive_blob(archive, i, &blob, NULL) == SPK_OK) {
            dump_and_pack(blob, &info);
        }
    }
    spk_archive_close(archive);
    free(copy);
    return 0;
}
