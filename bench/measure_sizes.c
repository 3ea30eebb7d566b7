/* Our size beside HotSpot's, and beside two other ways to shrink HotSpot's. */
#include "parts.h"

#include <stdlib.h>
#include <zstd.h>

enum { ZSTD_LEVEL = 9 };

/* ---- The sparse integers of OpenJDK PR 10025, in place of those of "scopes" ---- */

enum { SCOPE_FIELDS = 6, FIRST_LIST_FIELD = 3 };
typedef enum group_kind { NO_GROUP, LIST_GROUP, SCOPE_GROUP } group_kind;

/* One for each byte of the section. */
typedef struct group_start {
    group_kind kind;
    uint32_t new_offset;
} group_start;

static bool is_offset_field(unsigned field) {
    return field == 0 || (field >= FIRST_LIST_FIELD && field < SCOPE_FIELDS);
}

/* Zero is one bit. Otherwise the first byte holds 6 bits, and each later one 7. */
static size_t sparse_bits(uint32_t number) {
    size_t bits = number ? 8 : 1;
    for (number >>= 6; number; number >>= 7) {
        bits += 8;
    }
    return bits;
}

/* Returns the offset of the last scope. */
static size_t mark_groups(const baseline_unit *unit, spki_hotspot_cursor cursor,
                          group_start *starts) {
    size_t last = 0;
    for (const uint8_t *row = unit->pcs; row < cursor.bytes; row += HOTSPOT_ROW_SIZE) {
        uint32_t scope = spki_load_le32(row + 4);
        if (scope) {
            starts[spki_load_le32(row + 8)].kind = LIST_GROUP;
        }
        while (scope && starts[scope].kind != SCOPE_GROUP) {
            starts[scope].kind = SCOPE_GROUP;
            last = scope > last ? scope : last;
            cursor.at = scope;
            scope = spki_hotspot_read_integer(&cursor);
            for (unsigned field = 1; field < SCOPE_FIELDS; field++) {
                uint32_t offset = spki_hotspot_read_integer(&cursor);
                if (is_offset_field(field) && starts[offset].kind == NO_GROUP) {
                    starts[offset].kind = LIST_GROUP;
                }
            }
        }
    }
    return last;
}

/* Groups move as they shrink, so the offsets in scopes are counted as they would then be. */
static size_t sparse_scopes_size(const baseline_unit *unit, size_t size) {
    spki_hotspot_cursor cursor = {baseline_scopes(unit), size, 1, unit->dialect.bias, NULL};
    group_start *starts = bench_allocate(size, sizeof *starts);
    size_t last = mark_groups(unit, cursor, starts);
    size_t bits = 8;
    for (unsigned field = SCOPE_FIELDS;
         !cursor.fault && cursor.at < size && (cursor.at <= last || field < SCOPE_FIELDS);
         field++) {
        group_start *start = &starts[cursor.at];
        if (start->kind != NO_GROUP) {
            bits = round_up(bits, 8);
            start->new_offset = (uint32_t)(bits / 8);
            field = start->kind == SCOPE_GROUP ? 0 : SCOPE_FIELDS;
        }
        bool is_false = cursor.bytes[cursor.at] < cursor.bias; /* a bool has no bias */
        uint32_t number =
            is_false ? spki_hotspot_read_byte(&cursor) : spki_hotspot_read_integer(&cursor);
        bits += sparse_bits(is_offset_field(field) && number < size ? starts[number].new_offset
                                                                    : number);
    }
    free(starts);
    return round_up(bits, 64) / 8; /* HotSpot pads the section to a word */
}

/* ---- A workload ---- */

static size_t size_without_maps(const workload *work, size_t index, spk_recorder *recorder) {
    const ir_unit *unit = &work->units.items[index];
    spk_recorder_reset(recorder);
    spk_set_code_size(recorder, unit->code_size);
    spk_set_frame_size(recorder, unit->frame_size);
    spk_set_describes(recorder, unit->describes);
    for (uint32_t i = 0; i < unit->sites.count; i++) {
        spki_ir_site site = work->ir.sites.items[unit->sites.first + i];
        site.has_map = false;
        site.roots.count = 0;
        spki_ir_record_site(&work->ir, &site, recorder);
    }
    return finish_blob(recorder);
}

static size_t zstd_size(ZSTD_CCtx *context, const uint8_t *bytes, size_t size) {
    size_t capacity = ZSTD_compressBound(size);
    void *out = bench_allocate(capacity, 1);
    size_t result = ZSTD_compressCCtx(context, out, capacity, bytes, size, ZSTD_LEVEL);
    free(out);
    if (ZSTD_isError(result)) {
        bench_fail(NULL, "zstd: %s", ZSTD_getErrorName(result));
    }
    return result;
}

void measure_sizes(const workload *work, json_t *results) {
    spk_recorder *recorder = spk_recorder_create(NULL);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context) {
        bench_fail(NULL, "out of memory");
    }
    uint64_t maps = 0, scopes = 0, without_maps = 0, sparse_scopes = 0, zstd = 0;
    for (size_t i = 0; i < work->units.count; i++) {
        const ir_unit *unit = &work->units.items[i];
        const baseline_unit *captured = &work->captured.items[i];
        maps += unit->maps_size;
        scopes += unit->scopes_size;
        without_maps += size_without_maps(work, i, recorder);
        sparse_scopes += sparse_scopes_size(captured, unit->scopes_size);
        zstd += zstd_size(context, captured->pcs, captured->maps_offset + unit->maps_size);
    }
    uint64_t native = work->native_bytes;
    put_figure(results, "density_without_maps", ratio(native - maps, without_maps));
    put_figure(results, "density_pr10025", ratio(native, native - scopes + sparse_scopes));
    put_figure(results, "scopes_pr10025", ratio(sparse_scopes, scopes));
    put_figure(results, "density_zstd", ratio(native, zstd));
    ZSTD_freeCCtx(context);
    spk_recorder_destroy(recorder);
}

void put_totals(const workload *work, json_t *results) {
    put_count(results, "units", work->blob_count);
    put_count(results, "sites", work->site_count);
    put_count(results, "native_bytes", work->native_bytes);
    put_count(results, "blob_bytes", work->blob_bytes.count);
    put_figure(results, "density", ratio(work->native_bytes, work->blob_bytes.count));
}
