/* spk_stackmaps_import_elf, when memory or the output fails. */
#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/stackmaps_elf.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(8) uint8_t image[16384];
static size_t image_size;

static void load(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/fuzz/corpus/elf/%s", getenv("SPK_SOURCE"), name);
    FILE *file = fopen(path, "rb");
    cr_assert_not_null(file, "cannot open %s", path);
    image_size = fread(image, 1, sizeof image, file);
    fclose(file);
}

static void load_object(void) {
    load("x86-64-object");
}

/* Only an object is copied, for its .eh_frame to be relocated. */
static const char *const files[] = {"x86-64-object", "aarch64-library"};

static spk_status import_image(test_heap *heap, test_output *output) {
    spk_allocator allocator = test_allocator(heap);
    spk_writer writer = test_writer(output);
    spk_recorder *recorder = spk_recorder_create(&allocator);
    spk_archive_writer *archive = spk_archive_writer_create(&writer, &allocator);
    spk_error error = {0};
    spk_status status =
        spk_stackmaps_import_elf(image, image_size, NULL, recorder, archive, &allocator, &error);
    cr_assert_eq(error.status, status);
    cr_assert(status != SPK_ERROR_MEMORY || strstr(error.message, "memory"), "%s", error.message);
    spk_archive_writer_destroy(archive);
    spk_recorder_destroy(recorder);
    free(output->data);
    cr_assert_eq(heap->live_bytes, 0);
    return status;
}

Test(import, each_allocation_and_each_write_may_fail) {
    for (size_t file = 0; file < sizeof files / sizeof *files; file++) {
        load(files[file]);
        test_heap heap = {0};
        test_output output = {0};
        cr_assert_eq(import_image(&heap, &output), SPK_OK);
        cr_assert(heap.allocations > 0 && output.writes > 0);
        for (size_t n = 1; n <= heap.allocations; n++) {
            cr_assert_eq(import_image(&(test_heap){.fail_at = n}, &(test_output){0}),
                         SPK_ERROR_MEMORY, "allocation %zu", n);
        }
        for (size_t n = 1; n <= output.writes; n++) {
            cr_assert_eq(import_image(&(test_heap){0}, &(test_output){.fail_at = n}), SPK_ERROR_IO);
        }
        cr_log_info("%s: failed each of %zu allocations and %zu writes", files[file],
                    heap.allocations, output.writes);
    }
}

/* Imports with `heap`, which the recorder shares, and once more if that fails. If units came before
 * the failure, the second import has them again. */
static test_output import_with_retry(test_heap *heap) {
    spk_allocator allocator = test_allocator(heap);
    size_t fail_at = heap->fail_at;
    heap->fail_at = 0;
    spk_recorder *recorder = spk_recorder_create(&allocator);
    *heap = (test_heap){.fail_at = fail_at, .live_bytes = heap->live_bytes};
    test_output output = {0};
    spk_writer writer = test_writer(&output);
    spk_archive_writer *archive = spk_archive_writer_create(&writer, NULL);
    if (fail_at) {
        cr_assert_eq(
            spk_stackmaps_import_elf(image, image_size, NULL, recorder, archive, &allocator, NULL),
            SPK_ERROR_MEMORY);
    }
    spk_error error;
    cr_assert_eq(
        spk_stackmaps_import_elf(image, image_size, NULL, recorder, archive, &allocator, &error),
        SPK_OK, "after allocation %zu: %s", fail_at, error.message);
    cr_assert_eq(spk_archive_finish(archive, NULL), SPK_OK);
    spk_archive_writer_destroy(archive);
    spk_recorder_destroy(recorder);
    cr_assert_eq(heap->live_bytes, 0);
    return output;
}

static void expect_same_last_units(const test_output *whole, const test_output *retried) {
    spk_archive *wanted, *got;
    cr_assert_eq(spk_archive_open(&wanted, whole->data, whole->size, NULL, NULL), SPK_OK);
    cr_assert_eq(spk_archive_open(&got, retried->data, retried->size, NULL, NULL), SPK_OK);
    size_t count = spk_archive_unit_count(wanted);
    size_t first = spk_archive_unit_count(got) - count;
    cr_assert_lt(first, count);
    for (size_t i = 0; i < count; i++) {
        spk_bytes a, b;
        cr_assert_eq(spk_archive_blob(wanted, i, &a, NULL), SPK_OK);
        cr_assert_eq(spk_archive_blob(got, first + i, &b, NULL), SPK_OK);
        cr_assert(a.size == b.size && memcmp(a.data, b.data, a.size) == 0);
    }
    spk_archive_close(wanted);
    spk_archive_close(got);
}

Test(import, the_recorder_and_the_archive_work_after_a_lack_of_memory) {
    for (size_t file = 0; file < sizeof files / sizeof *files; file++) {
        load(files[file]);
        test_heap heap = {0};
        test_output whole = import_with_retry(&heap);
        cr_assert_gt(heap.allocations, 0);
        for (size_t n = 1; n <= heap.allocations; n++) {
            test_output retried = import_with_retry(&(test_heap){.fail_at = n});
            expect_same_last_units(&whole, &retried);
            free(retried.data);
        }
        free(whole.data);
    }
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
