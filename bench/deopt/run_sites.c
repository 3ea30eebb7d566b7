/* Runs spk_open and spk_deopt_run on every site of a file of units, in a random order, and prints
 * the nanoseconds for a site and their number. compare.sh builds it against two releases, so it
 * uses only the first one's API. Usage: run_sites UNITS.jsonl PASSES */
#include "../idle_host.h"

#include <scopepack/text.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_SITES = 1 << 22, MOST_BYTES = 1 << 26, REGISTERS = 1 << 16, FRAME_SIZE = 1 << 20 };

typedef struct site {
    uint32_t blob_at, blob_size, number;
} site;

static site sites[MOST_SITES];
static uint8_t blobs[MOST_BYTES];
static size_t site_count, byte_count;

static void check(spk_status status, const spk_error *error) {
    if (status != SPK_OK) {
        fprintf(stderr, "run_sites: %s\n", error->message);
        exit(1);
    }
}

static spk_status keep_unit(void *context, const spk_unit_info *info, spk_recorder *recorder,
                            spk_error *error) {
    (void)context, (void)info, (void)error;
    size_t size;
    spk_unit unit;
    check(spk_finish(recorder, &size), spk_recorder_error(recorder));
    if (spk_copy_blob(recorder, blobs + byte_count, MOST_BYTES - byte_count) != SPK_OK ||
        spk_open(&unit, blobs + byte_count, size) != SPK_OK ||
        spk_site_count(&unit) > MOST_SITES - site_count) {
        check(SPK_ERROR_LIMIT, &(spk_error){.message = "the file is too large"});
    }
    for (uint32_t i = 0; i < spk_site_count(&unit); i++, site_count++) {
        size_t other = (size_t)random() % (site_count + 1); /* it shuffles as it goes */
        sites[site_count] = sites[other];
        sites[other] = (site){(uint32_t)byte_count, (uint32_t)size, i};
    }
    byte_count += size;
    return SPK_OK;
}

/* Not inlined, so that callgrind can count it alone. */
__attribute__((noinline)) void run_sites(spk_deopt *deopt, const spk_machine *machine) {
    for (const site *at = sites; at < sites + site_count; at++) {
        spk_unit unit;
        spk_error error;
        spk_open(&unit, blobs + at->blob_at, at->blob_size);
        check(spk_deopt_run(deopt, &unit, at->number, machine, &error), &error);
    }
}

int main(int argc, char **argv) {
    static uint8_t frame[FRAME_SIZE];
    static spk_register registers[REGISTERS];
    static spk_type_info types[256];
    spk_input *input;
    spk_error error = {.message = "usage: run_sites UNITS.jsonl PASSES"};
    check(argc == 3 ? spk_input_open(&input, argv[1], NULL, &error) : SPK_ERROR_MISUSE, &error);
    check(spk_text_read(input, spk_recorder_create(NULL), keep_unit, NULL, NULL, &error), &error);

    for (size_t i = 0; i < REGISTERS; i++) {
        registers[i] = (spk_register){.data = frame, .size = SPK_MAX_WIDTH};
    }
    for (size_t type = SPK_FIRST_HOST_TYPE; type < 256; type++) {
        types[type].width = sizeof(uint64_t);
    }
    spk_machine machine = {.struct_size = sizeof machine,
                           .frame_base = (uintptr_t)(frame + FRAME_SIZE / 2),
                           .registers = registers,
                           .register_count = REGISTERS,
                           .types = types,
                           .memory_start = (uintptr_t)frame,
                           .memory_size = FRAME_SIZE};
    spk_deopt *deopt = spk_deopt_create(&idle_host, NULL);
    long passes = strtol(argv[2], NULL, 10);
    clock_t start = clock();
    for (long pass = 0; pass < passes; pass++) {
        run_sites(deopt, &machine);
    }
    double ns = (double)(clock() - start) / CLOCKS_PER_SEC * 1e9;
    printf("%.1f %zu\n", ns / (double)passes / (double)site_count, site_count);
    return 0;
}
