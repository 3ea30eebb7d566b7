/* Adds, finds and removes COUNT units in one ORDER, and prints the map's bytes for each unit.
 * map_growth.sh counts its instructions. */
#include <scopepack/walk.h>
#include <stdlib.h>
#include <string.h>

static void *allocate(void *live_bytes, size_t size) {
    *(size_t *)live_bytes += size;
    return malloc(size);
}

static void release(void *live_bytes, void *block, size_t size) {
    *(size_t *)live_bytes -= size;
    free(block);
}

int main(int argc, char **argv) {
    size_t count = argc == 3 ? strtoul(argv[1], NULL, 10) : 0, live_bytes = 0;
    uintptr_t *starts = count ? calloc(count, sizeof *starts) : NULL;
    if (!starts) {
        fputs("Usage: map-growth COUNT rising|falling|random\n", stderr);
        return 2;
    }
    uint64_t seed = 1;
    for (size_t i = 0; i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        size_t at = strcmp(argv[2], "random") == 0 ? (size_t)(seed >> 33) % (i + 1) : i;
        starts[i] = starts[at];
        starts[at] = 256 * (strcmp(argv[2], "falling") == 0 ? count - i : i + 1);
    }
    spk_code_map *map = spk_code_map_create(
        &(spk_allocator){sizeof(spk_allocator), &live_bytes, allocate, release, NULL});
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        done += spk_code_map_add(map, &(spk_code){.start = starts[i], .size = 200}, NULL) == SPK_OK;
    }
    printf("%.1f\n", (double)live_bytes / (double)count);
    for (size_t i = 0; i < count; i++) {
        done += spk_code_map_find(map, starts[i] + 100, NULL);
    }
    for (size_t i = 0; i < count; i++) {
        done +=
            spk_code_map_remove(map, starts[i], NULL) == SPK_OK && spk_code_map_reclaim(map, NULL);
    }
    spk_code_map_destroy(map);
    free(starts);
    return done != 3 * count;
}
