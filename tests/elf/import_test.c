/* spk_stackmaps_import_elf, when memory or the output fails. */
#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/stackmaps_elf.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(8) uint8_t image[16384];
static size_t image_size;

static void load_object(void) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/fuzz/corpus/stackmaps/object", getenv("SPK_SOURCE"));
    FILE *file = fopen(path, "rb");
    cr_assert_not_null(file, "cannot open %s", path);
    image_size = fread(image, 1, sizeof image, file);
    fclose(file);
}

static spk_status import_object(test_heap *heap, test_output *output) {
    spk_allocator allocator = test_allocator(heap);
    spk_writer writer = test_writer(output);
    spk_recorder *recorder = spk_recorder_create(&allocator);
    spk_archive_writer *archive = spk_archive_writer_create(&writer, &allocator);
    spk_status status = archive ? spk_stackmaps_import_elf(image, image_size, NULL, recorder,
                                                           archive, &allocator, NULL)
                                : SPK_ERROR_MEMORY;
    spk_archive_writer_destroy(archive);
    spk_recorder_destroy(recorder);
    free(output->data);
    cr_assert_eq(heap->live_bytes, 0);
    return status;
}

Test(import, each_allocation_and_each_write_may_fail, .init = load_object) {
    test_heap heap = {0};
    test_output output = {0};
    cr_assert_eq(import_object(&heap, &output), SPK_OK);
    cr_assert(heap.allocations > 0 && output.writes > 0);
    for (size_t n = 1; n <= heap.allocations; n++) {
        cr_assert_eq(import_object(&(test_heap){.fail_at = n}, &(test_output){0}), SPK_ERROR_MEMORY,
                     "allocation %zu", n);
    }
    for (size_t n = 1; n <= output.writes; n++) {
        cr_assert_eq(import_object(&(test_heap){0}, &(test_output){.fail_at = n}), SPK_ERROR_IO);
    }
    cr_log_info("failed each of %zu allocations and %zu writes", heap.allocations, output.writes);
}

Test(import, null_pointers_are_refused, .init = load_object) {
    spk_recorder *recorder = spk_recorder_create(NULL);
    cr_assert_eq(spk_stackmaps_import_elf(NULL, image_size, NULL, recorder, NULL, NULL, NULL),
                 SPK_ERROR_BAD_INPUT);
    cr_assert_eq(spk_stackmaps_import_elf(image, image_size, NULL, recorder, NULL, NULL, NULL),
                 SPK_ERROR_MEMORY);
    cr_assert_eq(spk_stackmaps_import_elf(image, image_size, NULL, NULL, NULL, NULL, NULL),
                 SPK_ERROR_MEMORY);
    spk_recorder_destroy(recorder);
}

Test(import, options_with_no_size_are_refused, .init = load_object) {
    spk_stackmap_options options = {.kind = SPK_STACKMAP_PLAIN};
    spk_error error;
    cr_assert_eq(spk_stackmaps_import_elf(image, image_size, &options, NULL, NULL, NULL, &error),
                 SPK_ERROR_MISUSE);
    cr_assert(strstr(error.message, "struct_size"));
}
