/* Packs the text form, from standard input to standard output. */
#include <scopepack/text.h>

static spk_status add_unit(void *archive, const spk_unit_info *info, spk_recorder *recorder,
                           spk_error *error) {
    return spk_archive_add_recorded(archive, info, recorder, error);
}

int main(void) {
    spk_writer output = spk_file_writer(stdout);
    spk_archive_writer *archive = spk_archive_writer_create(&output, NULL);
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_input *input = NULL;
    bool packed = archive && spk_input_open(&input, "-", NULL, NULL) == SPK_OK &&
                  spk_text_read(input, recorder, add_unit, archive, NULL, NULL) == SPK_OK &&
                  spk_archive_finish(archive, NULL) == SPK_OK;
    spk_input_close(input);
    spk_recorder_destroy(recorder);
    spk_archive_writer_destroy(archive);
    return packed ? 0 : 1;
}
