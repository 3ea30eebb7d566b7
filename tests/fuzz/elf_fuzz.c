/* Imports an ELF file: its sections, symbols, relocations and .eh_frame. The seeds are made by
 * tests/elf/write_seeds.sh. */
#include "fuzz/checks.h"
#include "support/support.h"

#include <scopepack/stackmaps_elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* libdw sizes a row by its highest register number. Here such a request fails, as it does in a
 * process whose memory is capped. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

/* Whatever became of the import, the units that it added are sound and have names. */
static void check_units(const test_output *output) {
    spk_archive *archive;
    require(spk_archive_open(&archive, output->data, output->size, NULL, NULL) == SPK_OK);
    for (size_t i = 0; i < spk_archive_unit_count(archive); i++) {
        spk_unit_info info = {.struct_size = sizeof info};
        spk_bytes blob;
        spk_unit unit;
        require(spk_archive_info(archive, i, &info, NULL) == SPK_OK);
        require(info.present == (SPK_HAS_NAME | SPK_HAS_NATIVE_SIZE) && info.method_count == 1);
        require(spk_archive_blob(archive, i, &blob, NULL) == SPK_OK);
        require(spk_open(&unit, blob.data, blob.size) == SPK_OK);
        for (uint32_t site = 0; site < spk_site_count(&unit); site++) {
            spk_step step = spk_site_step(&unit, site);
            require(step.kind == SPK_STEP_UNKNOWN ||
                    (step.kind == SPK_STEP_FROM_REGISTER && step.return_offset != 0));
        }
    }
    spk_archive_close(archive);
}

static spk_status import(const uint8_t *image, size_t size, spk_stackmap_kind kind,
                         test_output *output) {
    test_heap heap = {0};
    spk_allocator allocator = test_allocator(&heap);
    spk_writer writer = test_writer(output);
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_archive_writer *archive = spk_archive_writer_create(&writer, NULL);
    spk_stackmap_options options = {
        .struct_size = sizeof options, .kind = kind, .allocas = SPK_ALLOCAS_ARE_ROOTS};
    spk_error error = {0};
    spk_status status =
        spk_stackmaps_import_elf(image, size, &options, recorder, archive, &allocator, &error);
    require(status == SPK_OK || (error.status == status && error.message[0]));
    require(status != SPK_ERROR_MISUSE); /* the file is at fault, never the caller */
    require(heap.live_bytes == 0 && heap.peak_bytes <= 16 * size + 4096);
    require(spk_archive_finish(archive, NULL) == SPK_OK);
    spk_archive_writer_destroy(archive);
    spk_recorder_destroy(recorder);
    check_units(output);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* No sanitizer sees into libelf or libdw. So one copy is read-only, and ends at a page that
     * cannot be read. It is aligned as its size happens to be, which must change nothing. */
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t room = (size / page + 1) * page;
    uint8_t *pages =
        mmap(NULL, room + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(pages != MAP_FAILED);
    const uint8_t *guarded = memcpy(pages + room - size, data, size);
    require(mprotect(pages, room, PROT_READ) == 0 && mprotect(pages + room, page, PROT_NONE) == 0);

    test_output first = {0}, second = {0}, plain = {0};
    require(import(data, size, SPK_STACKMAP_STATEPOINT, &first) ==
            import(guarded, size, SPK_STACKMAP_STATEPOINT, &second));
    require(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    import(guarded, size, SPK_STACKMAP_PLAIN, &plain);

    free(first.data);
    free(second.data);
    free(plain.data);
    munmap(pages, room + page);
    return 0;
}
