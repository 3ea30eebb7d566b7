#include "format/sketch.h"

#include "format/plain_blob.h"

#include <stdarg.h>

/* The widths that every sketch has. */
enum { PAYLOAD_WIDTH = 20, MAP_OFFSET_WIDTH = 32, LOCAL_COUNT_WIDTH = 20, FLAGS_WIDTH = 8 };

enum { MOST_TEXT = 256 };

/* ---- Fields ---- */

static sketch_bits no_bits(void) {
    return (sketch_bits){spk_stream_create(NULL), 0};
}

static void put(sketch_bits *bits, uint64_t value, uint32_t width) {
    cr_assert_leq(plain_width(value), width, "a value does not fit its field");
    spk_stream_write_bits(bits->stream, value, width);
    bits->count += width;
}

static void put_scaled(sketch_bits *bits, uint64_t value, uint32_t k) {
    spk_stream_write_u64(bits->stream, value >> k);
    bits->count += 2 * plain_width((value >> k) + 1) - 1;
    put(bits, value % ((uint64_t)1 << k), k);
}

static void put_width_code(sketch_bits *bits, uint32_t width) {
    put(bits, width <= 12 ? width : width == 16 ? 13 : width == 20 ? 14 : 15, 4);
}

static void pad(sketch_bits *bits, uint64_t bits_to_follow) {
    put(bits, 0, (uint32_t)(0 - (bits->count + bits_to_follow)) % 8);
}

/* Frees `tail`. */
static void append(sketch_bits *bits, sketch_bits tail) {
    const uint8_t *bytes = spk_stream_data(tail.stream);
    for (uint64_t at = 0; at < tail.count; at += 8) {
        put(bits, bytes[at / 8], tail.count - at < 8 ? (uint32_t)(tail.count - at) : 8);
    }
    spk_stream_destroy(tail.stream);
}

static void put_text(sketch_bits *bits, const char *fields, va_list arguments) {
    char text[MOST_TEXT];
    cr_assert_lt(vsnprintf(text, sizeof text, fields, arguments), MOST_TEXT);
    for (char *at = text; *(at += strspn(at, " "));) {
        uint64_t value = strtoull(at, &at, 0);
        cr_assert_eq(*at++, ':', "%s", text);
        bool is_number = *at == 'n';
        bool is_scaled = *at == 's';
        at += is_number || is_scaled;
        uint32_t width = is_number ? 0 : (uint32_t)strtoul(at, &at, 10);
        for (uint64_t left = *at == '*' ? strtoull(at + 1, &at, 10) : 1; left > 0; left--) {
            (is_number || is_scaled ? put_scaled : put)(bits, value, width);
        }
    }
}

#define PUT_ARGUMENTS(bits, fields)                                                                \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, fields);                                                               \
        put_text(bits, fields, arguments);                                                         \
        va_end(arguments);                                                                         \
    } while (0)

void add_fields(sketch_bits *bits, const char *fields, ...) {
    PUT_ARGUMENTS(bits, fields);
}

/* ---- Parts ---- */

sketch *sketch_of_sites(uint32_t count) {
    sketch *s = calloc(1, sizeof *s);
    s->version = 1;
    s->count_width = 12;
    s->tag_width = 5;
    s->site_count = s->sites_without_pc = count;
    sketch_bits *all[] = {&s->buckets,    &s->groups,  &s->dictionary,   &s->directory,
                          &s->maps,       &s->wide,    &s->pcs,          &s->own_tags,
                          &s->more_parts, &s->methods, &s->site_details, &s->unit_details};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        *all[i] = no_bits();
    }
    return s;
}

sketch *sketch_of_version_2(uint32_t site_count) {
    sketch *s = sketch_of_sites(site_count);
    s->version = 2;
    return s;
}

uint32_t add_call(sketch *s, sketch_call call) {
    cr_assert_lt(s->call_count, SKETCH_CALLS);
    s->calls[s->call_count] = call;
    return s->call_count++;
}

uint32_t add_entry(sketch *s, uint32_t tag, uint32_t payload) {
    add_fields(&s->dictionary, "%u:32 %u:32", tag, payload);
    return s->entry_count++;
}

uint32_t add_wide_entry(sketch *s, const char *fields, ...) {
    cr_assert_lt(s->wide_count, SKETCH_WIDE_ENTRIES);
    s->wide_entries[s->wide_count].index = s->entry_count;
    s->wide_entries[s->wide_count++].at = (uint32_t)(s->wide.count / 8);
    PUT_ARGUMENTS(&s->wide, fields);
    pad(&s->wide, 0);
    return add_entry(s, TAG_WIDE, 0);
}

static uint32_t next_offset(const sketch *s) {
    return (uint32_t)(s->groups.count / 8 + 1);
}

uint32_t add_group(sketch *s, const char *fields, ...) {
    uint32_t offset = next_offset(s);
    PUT_ARGUMENTS(&s->groups, fields);
    pad(&s->groups, 0);
    return offset;
}

static void put_optional_offset(sketch_bits *bits, uint64_t offset) {
    put(bits, offset != 0, 1);
    if (offset) {
        put_scaled(bits, offset, 7);
    }
}

uint32_t add_list(sketch *s, long_head head, const char *body, ...) {
    uint32_t offset = next_offset(s);
    put(&s->groups, 7, 3);
    put_optional_offset(&s->groups, head.monitors);
    put_optional_offset(&s->groups, head.base);
    put(&s->groups, head.has_gaps, 1);
    put_scaled(&s->groups, head.index_width ? head.index_width - 1 : 0, 3);
    put_scaled(&s->groups, head.own_count, 0);
    PUT_ARGUMENTS(&s->groups, body);
    pad(&s->groups, 0);
    return offset;
}

void add_block(sketch *s, uint32_t form, uint32_t bitmap_width, uint32_t changes) {
    uint32_t width_of_w = plain_index_width(s->entry_count) + 1;
    uint64_t earlier_sites = s->directory.count / (MAP_OFFSET_WIDTH + 2 + width_of_w + 16) * 16;
    uint64_t sites_left = s->site_count - earlier_sites;
    s->map_mode = MODE_ALL_MAPS;
    put(&s->directory, s->maps.count + (uint64_t)s->block_misplacement, MAP_OFFSET_WIDTH);
    put(&s->directory, form, 2);
    put(&s->directory, bitmap_width, width_of_w);
    put(&s->directory, changes, sites_left < 16 ? (uint32_t)sites_left : 16);
}

/* ---- The whole ---- */

static sketch_site site_at(const sketch *s, uint32_t site) {
    return site < SKETCH_SITES ? s->sites[site] : (sketch_site){0};
}

static uint32_t count_in_header(const sketch *s, int column) {
    uint32_t count = (uint32_t)s->miscounts[column].in_header;
    for (uint32_t i = 0; i < SKETCH_SITES; i++) {
        count += s->sites[i].offsets[column] != 0;
    }
    return count;
}

static bool has_scopes(const sketch *s) {
    return s->call_count || s->groups.count;
}

static void put_header(sketch_bits *out, const sketch *s) {
    bool has_tables = s->map_mode != MODE_SLOT_MAPS;
    uint32_t annexes = count_in_header(s, ANNEX_COLUMN);
    uint32_t c = s->count_width;
    put(out, s->version, 3);
    put(out, s->own_tags.count / 16, s->version == 2 ? 5 : 0);
    append(out, s->own_tags);
    if (s->version == 2) {
        add_fields(out, "%d:1 %d:1 %d:1", s->methods.count != 0, s->site_details.count != 0,
                   s->more_parts.count != 0);
    }
    put(out, s->map_mode, 2);
    put_width_code(out, c);
    put_width_code(out, s->pc_width);
    put(out, false, 1); /* has sizes */
    if (has_tables) {
        add_fields(out, "%u:2 %d:5", s->tag_width - 2, PAYLOAD_WIDTH);
        put_width_code(out, MAP_OFFSET_WIDTH);
        put_width_code(out, s->flags_count ? FLAGS_WIDTH : 0);
        add_fields(out, "%d:1 %d:1", s->sites_without_pc != 0, has_scopes(s));
    }
    if (has_scopes(s)) {
        put_width_code(out, 0); /* positions */
        put_width_code(out, s->methods.count ? 8 : 0);
        put_width_code(out, LOCAL_COUNT_WIDTH);
        add_fields(out, "0:4 1:1 %d:1", annexes != 0); /* frame flags; a site without frames */
    }
    put(out, s->site_count, c);
    put(out, s->bucket_count, c);
    put(out, s->entry_count, has_tables ? c : 0);
    put(out, s->flags_count, s->flags_count ? c : 0);
    if (has_scopes(s)) {
        put(out, s->call_count, c);
        put(out, count_in_header(s, FRAME_COLUMN), c);
        put(out, s->groups.count / 8, c + 2 < 32 ? c + 2 : 32);
    }
    put(out, s->sites_without_pc, s->sites_without_pc ? c : 0);
    put(out, annexes, annexes ? c : 0);
    append(out, s->more_parts);
    append(out, s->methods);
    append(out, s->site_details);
    append(out, s->unit_details);
}

static void put_rows(sketch_bits *out, const sketch *s) {
    uint32_t call_width = plain_index_width((uint64_t)s->call_count + has_scopes(s));
    for (uint32_t i = 0; (call_width || s->flags_count) && i < s->site_count; i++) {
        put(out, site_at(s, i).call, call_width);
        put(out, site_at(s, i).flags_index, plain_width(s->flags_count));
    }
    for (uint32_t i = 0; i < s->call_count; i++) {
        put(out, s->calls[i].caller, call_width);
        put(out, s->calls[i].method, s->method_index_width);
        put(out, s->calls[i].callers_group, plain_width(s->groups.count / 8));
        put(out, s->calls[i].local_count, LOCAL_COUNT_WIDTH);
    }
    for (uint32_t i = 0; i < s->flags_count; i++) {
        put(out, i + 1, FLAGS_WIDTH);
    }
}

/* It has as many offsets as the header says. */
static void put_column(sketch_bits *out, const sketch *s, int column) {
    uint32_t offsets[SKETCH_SITES + 1] = {0};
    uint32_t earlier = 0;
    uint32_t count = count_in_header(s, column);
    for (uint32_t i = 0; count && i < s->site_count; i++) {
        if (i % 32 == 0 && s->site_count > 32) {
            put(out, earlier + (i ? (uint32_t)s->miscounts[column].in_second_block : 0),
                plain_index_width(s->site_count));
        }
        offsets[earlier] = site_at(s, i).offsets[column];
        put(out, offsets[earlier] != 0, 1);
        earlier += offsets[earlier] != 0;
    }
    for (uint32_t i = 0; i < count; i++) {
        put(out, offsets[i], plain_width(s->groups.count / 8));
    }
}

/* Only now is a wide entry's distance from the pcs known. */
static void put_dictionary(sketch_bits *out, const sketch *s) {
    spk_read_stream entries;
    spk_read_stream_open(&entries, spk_stream_data(s->dictionary.stream),
                         spk_stream_data_size(s->dictionary.stream), 0);
    for (uint32_t i = 0, wide = 0; i < s->entry_count; i++) {
        put(out, spk_read_stream_bits(&entries, 32), s->tag_width);
        uint64_t payload = spk_read_stream_bits(&entries, 32);
        if (wide < s->wide_count && s->wide_entries[wide].index == i) {
            payload = (uint32_t)(s->wide.count / 8) - s->wide_entries[wide++].at;
        }
        put(out, payload, PAYLOAD_WIDTH);
    }
    spk_stream_destroy(s->dictionary.stream);
}

blob sketch_finish(sketch *s) {
    sketch_bits out = no_bits();
    put_header(&out, s);
    append(&out, s->buckets);
    put_rows(&out, s);
    put_column(&out, s, FRAME_COLUMN);
    put_column(&out, s, ANNEX_COLUMN);
    append(&out, s->groups);
    put_dictionary(&out, s);
    append(&out, s->directory);
    append(&out, s->maps);
    pad(&out, s->pcs.count);
    append(&out, s->wide);
    append(&out, s->pcs);
    blob result = {.size = spk_stream_data_size(out.stream)};
    result.bytes = memcpy(malloc(result.size), spk_stream_data(out.stream), result.size);
    spk_stream_destroy(out.stream);
    free(s);
    return result;
}
