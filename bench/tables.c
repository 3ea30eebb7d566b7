/* The results for people: a block for each workload, then the means and the generated units. */
#include "cli/report.h"
#include "parts.h"

#include <string.h>

typedef struct table_row {
    const char *key, *label;
} table_row;

static const table_row densities[] = {{"density", "scopepack"},
                                      {"density_without_maps", "scopepack, without GC maps"},
                                      {"density_zstd", "zstd on each unit"},
                                      {"density_pr10025", "OpenJDK PR 10025"}};

static const table_row counts[] = {
    {"units_without_nodes", "units with no nodes"},
    {"units_reproduced", "  that the baseline reproduces"},
    {"recorder_first_allocations", "recorder allocations, first pass"},
    {"recorder_warm_allocations", "recorder allocations, once warm"},
    {"recorder_peak_bytes", "recorder peak bytes"},
    {"deopt_warm_allocations", "deopt allocations, once warm"},
    {"exit_sites", "sites for exits"},
    {"exit_direct_sites", "  that take the direct path"},
    {"exit_flat_bytes", "bytes of the flat exits"},
    {"exit_cache_bytes", "bytes of our cache of exits"},
    {"exit_warm_allocations", "exit allocations, once warm"},
    {"stack_frames", "frames in the stacks"},
    {"stack_frames_left_out", "  and left out of them"},
    {"walk_flat_bytes", "bytes of the flat table"},
    {"walk_map_bytes", "bytes of our code map"},
    {"walk_cache_bytes", "bytes of our cache"}};

static json_t *find(json_t *results, const char *key, const char *suffix) {
    char full_key[64];
    snprintf(full_key, sizeof full_key, "%s%s", key, suffix);
    return json_object_get(results, full_key);
}

static void print_cell(json_t *results, const char *key, const char *suffix, int width,
                       int decimals) {
    json_t *figure = find(results, key, suffix);
    if (figure) {
        printf("%*.*f", width, decimals, json_number_value(figure));
    } else {
        printf("%*s", width, "-");
    }
}

static void print_rows(json_t *results, const table_row *rows, size_t count, int decimals,
                       const char *unit) {
    for (size_t i = 0; i < count; i++) {
        if (json_object_get(results, rows[i].key)) {
            printf("  %-34s", rows[i].label);
            print_cell(results, rows[i].key, "", 10, decimals);
            puts(unit);
        }
    }
}

static void print_times(json_t *results) {
    bool has_heading = false;
    for (const char *const *key = timed_keys; *key; key++) {
        if (!find(results, *key, "_ns") && !find(results, *key, "_baseline_ns")) {
            continue;
        }
        if (!has_heading) {
            printf("  %-20s%12s%12s%8s  %s\n", "ns a site", "baseline", "ours", "ratio",
                   "quartiles");
            has_heading = true;
        }
        printf("  %-20s", strcmp(*key, "mimalloc") ? *key : "libc, mimalloc");
        print_cell(results, *key, "_baseline_ns", 12, 1);
        print_cell(results, *key, "_ns", 12, 1);
        print_cell(results, *key, "", 8, 2);
        if (find(results, *key, "_low")) {
            print_cell(results, *key, "_low", 6, 2);
            print_cell(results, *key, "_high", 5, 2);
        }
        putchar('\n');
    }
}

static void print_figures(json_t *results) {
    print_rows(results, densities, SPKI_COUNT_OF(densities), 2, " times smaller");
    print_times(results);
    print_rows(results, counts, SPKI_COUNT_OF(counts), 0, "");
    putchar('\n');
}

static void print_workload(json_t *results) {
    json_t *name = json_object_get(results, "name");
    cli_print_name(stdout, (spk_bytes){json_string_value(name), json_string_length(name)});
    printf(": %.0f units, %.0f sites, %.0f bytes in the VM, %.0f in blobs\n",
           json_number_value(json_object_get(results, "units")),
           json_number_value(json_object_get(results, "sites")),
           json_number_value(json_object_get(results, "native_bytes")),
           json_number_value(json_object_get(results, "blob_bytes")));
    print_figures(results);
}

static void print_scale(json_t *scale) {
    static const char *const keys[] = {"record_ns",           "record_growth",
                                       "peak_bytes_per_site", "blob_bytes_per_site",
                                       "lookup_ns",           "frames_ns"};
    size_t index;
    json_t *row;
    printf("%14s%12s%12s%12s%12s%12s%12s\n", "sites in a unit", "record ns", "growth", "peak bytes",
           "blob bytes", "lookup ns", "frames ns");
    json_array_foreach(json_object_get(scale, "large_units"), index, row) {
        print_cell(row, "sites", "", 15, 0);
        for (size_t i = 0; i < SPKI_COUNT_OF(keys); i++) {
            print_cell(row, keys[i], "", 12, 1);
        }
        putchar('\n');
    }
    printf("\n%-36s%10s%12s%8s\n", "bytes for each", "blob", "reference", "ratio");
    json_array_foreach(json_object_get(scale, "shapes"), index, row) {
        printf("  %-34s", json_string_value(json_object_get(row, "name")));
        print_cell(row, "blob_bytes", "", 10, 1);
        print_cell(row, "reference_bytes", "", 12, 1);
        print_cell(row, "over_reference", "", 8, 2);
        putchar('\n');
    }
}

void print_tables(json_t *results) {
    size_t index;
    json_t *each;
    json_array_foreach(json_object_get(results, "workloads"), index, each) {
        print_workload(each);
    }
    json_t *means = json_object_get(results, "geometric_means");
    if (json_integer_value(json_object_get(means, "captures")) > 1) {
        puts("Geometric means of the captures");
        print_figures(means);
    }
    if (json_object_get(results, "scale")) {
        print_scale(json_object_get(results, "scale"));
    }
}
