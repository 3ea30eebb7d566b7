/* Any bytes are refused as an archive, or each unit that can be dumped can be packed again. */
#include "archive/reader.h"

#include <scopepack/text.h>
#include <stdlib.h>
#include <string.h>

/* Puts right the checksums of the header and the index, so that the fuzzer gets past them. */
static void mend_checksums(uint8_t *data, size_t size) {
    if (size < sizeof(archive_header) + sizeof(archive_trailer)) {
        return;
    }
    archive_header *header = (archive_header *)data;
    header->checksum = to_le32(checksum(0, header, offsetof(archive_header, checksum)));
    archive_trailer *trailer = (archive_trailer *)(data + size) - 1;
    size_t unit = from_le32(header->version) == 1 ? sizeof(version_1_entry) : 1;
    if (from_le64(trailer->index_size) <= (size - sizeof *trailer) / unit) {
        size_t index_size = (size_t)from_le64(trailer->index_size) * unit;
        trailer->checksum = to_le32(checksum(0, (uint8_t *)trailer - index_size,
                                             index_size + offsetof(archive_trailer, checksum)));
    }
}

static void trust(spki_archive_record *record) {
    record->is_checked = record->is_sound = true;
}

static void trust_records(spk_archive *archive) {
    for (size_t i = 0; i < archive->units.count; i++) {
        trust(&archive->units.items[i].facts);
        trust(&archive->units.items[i].blob);
    }
    for (size_t i = 0; i < archive->texts.count; i++) {
        trust(&archive->texts.items[i]);
    }
    for (size_t i = 0; i < archive->methods.count; i++) {
        trust(&archive->methods.items[i].record);
    }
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
    if (spk_archive_open(&archive, copy, size, NULL, NULL) == SPK_OK) {
        trust_records(archive);
    }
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
