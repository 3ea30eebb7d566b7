/* An input that starts as ELF does is imported whole. Any other is a bare stack map section. */
#include "fuzz/checks.h"
#include "support/support.h"

#include <scopepack/stackmaps_elf.h>
#include <stdlib.h>

/* A function that was recorded must give a sound blob with a site for each record. */
static void check_blob(spk_recorder *recorder, uint64_t record_count) {
    spk_unit unit;
    void *blob = require_sound_blob(recorder, &unit);
    require(spk_site_count(&unit) == record_count);
    free(blob);
}

static void import_section(const uint8_t *data, size_t size, const spk_stackmap_options *options,
                           spk_recorder *recorder) {
    spk_stackmaps maps;
    spk_stackmaps_open(&maps, data, size, options, NULL);
    for (spk_stackmap_function function; spk_stackmaps_next(&maps, &function);) {
        spk_recorder_reset(recorder);
        bool recorded = spk_stackmaps_record(&maps, recorder, NULL) == SPK_OK;
        if (spk_recorder_error(recorder)->status != SPK_ERROR_LIMIT) {
            check_blob(recorder, recorded ? function.record_count : 0);
        }
    }
}

static void import_elf(const uint8_t *data, size_t size, const spk_stackmap_options *options,
                       spk_recorder *recorder) {
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    spk_archive_writer *archive = spk_archive_writer_create(&writer, NULL);
    spk_stackmaps_import_elf(data, size, options, recorder, archive, NULL, NULL);
    spk_archive_writer_destroy(archive);
    free(output.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_stackmap_options options = {.struct_size = sizeof options,
                                    .allocas = SPK_ALLOCAS_ARE_ROOTS,
                                    .byte_order = SPK_LITTLE_ENDIAN};
    for (; options.kind <= SPK_STACKMAP_PLAIN; options.kind++) {
        if (size > 0 && data[0] == 0x7f) {
            import_elf(data, size, &options, recorder);
        } else {
            import_section(data, size, &options, recorder);
        }
    }
    spk_recorder_destroy(recorder);
    return 0;
}
