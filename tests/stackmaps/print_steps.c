/* Prints a line for each site of an archive: its unit's name, its pc, and then either "unknown" or
 * its step and the saved registers, as a row of .eh_frame. */
#include <inttypes.h>
#include <scopepack/archive.h>
#include <scopepack/reader.h>

static void print_step(const spk_unit *unit, spk_step step) {
    if (step.kind != SPK_STEP_FROM_REGISTER) {
        puts(step.kind == SPK_STEP_UNKNOWN ? "unknown" : "usual");
        return;
    }
    printf("CFA=%u+%" PRIu32 " return=%" PRId32, step.reg, step.frame_size, step.return_offset);
    spk_saved_register saved[SPK_MAX_UNIT_SAVES];
    size_t count = spk_read_unit_saved_registers(unit, saved, SPK_MAX_UNIT_SAVES);
    for (size_t i = 0; i < count; i++) {
        printf(" %u=%" PRId32, saved[i].reg, saved[i].offset);
    }
    puts("");
}

int main(void) {
    static char bytes[65536];
    spk_archive *archive;
    if (spk_archive_open(&archive, bytes, fread(bytes, 1, sizeof bytes, stdin), NULL, NULL)) {
        return 1;
    }
    spk_bytes blob;
    spk_unit unit;
    spk_unit_info info = {.struct_size = sizeof info};
    for (size_t i = 0; spk_archive_info(archive, i, &info, NULL) == SPK_OK &&
                       spk_archive_blob(archive, i, &blob, NULL) == SPK_OK &&
                       spk_open(&unit, blob.data, blob.size) == SPK_OK;
         i++) {
        for (uint32_t site = 0; site < spk_site_count(&unit); site++) {
            printf("%.*s %" PRId64 " ", (int)info.name.size, (const char *)info.name.data,
                   spk_site_pc(&unit, site));
            print_step(&unit, spk_site_step(&unit, site));
        }
    }
    spk_archive_close(archive);
    return 0;
}
