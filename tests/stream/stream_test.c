#include "support/support.h"

#include <criterion/criterion.h>
#include <scopepack/stream.h>
#include <string.h>

typedef enum field_kind { BOOL, BITS, U32, I32, U64, I64, FLOAT, DOUBLE, GROUP } field_kind;

typedef struct field {
    field_kind kind;
    unsigned width;
    uint64_t bits; /* for GROUP, its offset */
} field;

typedef union number {
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} number;

static field random_field(uint64_t *state) {
    field f = {.kind = (field_kind)random_below(state, GROUP + 1)};
    f.width = f.kind == BOOL                                      ? 1
              : f.kind == BITS                                    ? random_below(state, 65)
              : f.kind == U32 || f.kind == I32 || f.kind == FLOAT ? 32
                                                                  : 64;
    f.bits = random_below(state, 4) ? random_next(state) : 0 - (uint64_t)random_below(state, 2);
    unsigned shift = random_below(state, 2) ? random_below(state, 64) : 0;
    f.bits = random_below(state, 2) ? f.bits >> shift : f.bits << shift;
#ifdef __i386__
    /* The quiet bit: x87 sets it in any NaN that it passes. */
    f.bits |= f.kind == FLOAT ? 1U << 22 : f.kind == DOUBLE ? (uint64_t)1 << 51 : 0;
#endif
    return f;
}

static void write_field(spk_stream *stream, field *f) {
    switch (f->kind) {
    case BOOL: spk_stream_write_bool(stream, f->bits & 1); break;
    case BITS: spk_stream_write_bits(stream, f->bits, f->width); break;
    case U32: spk_stream_write_u32(stream, (uint32_t)f->bits); break;
    case I32: spk_stream_write_i32(stream, (int32_t)f->bits); break;
    case U64: spk_stream_write_u64(stream, f->bits); break;
    case I64: spk_stream_write_i64(stream, (int64_t)f->bits); break;
    case FLOAT: spk_stream_write_float(stream, (number){.u32 = (uint32_t)f->bits}.f32); break;
    case DOUBLE: spk_stream_write_double(stream, (number){.u64 = f->bits}.f64); break;
    case GROUP:
        f->bits = f->bits % 2 ? spk_stream_start_group(stream) : spk_stream_finish_group(stream);
    }
}

static uint64_t read_field(spk_read_stream *stream, field f) {
    switch (f.kind) {
    case BOOL: return spk_read_stream_bool(stream);
    case BITS: return spk_read_stream_bits(stream, f.width);
    case U32: return spk_read_stream_u32(stream);
    case I32: return (uint32_t)spk_read_stream_i32(stream);
    case U64: return spk_read_stream_u64(stream);
    case I64: return (uint64_t)spk_read_stream_i64(stream);
    case FLOAT: return (number){.f32 = spk_read_stream_float(stream)}.u32;
    case DOUBLE: return (number){.f64 = spk_read_stream_double(stream)}.u64;
    default: return spk_read_stream_next_group(stream);
    }
}

static void expect_fields(const spk_stream *stream, size_t offset, const field *fields,
                          size_t count) {
    spk_read_stream reader;
    spk_read_stream_open(&reader, spk_stream_data(stream), spk_stream_data_size(stream), offset);
    for (size_t i = 0; i < count; i++) {
        uint64_t mask = fields[i].width == 64 ? UINT64_MAX : ((uint64_t)1 << fields[i].width) - 1;
        cr_assert_eq(read_field(&reader, fields[i]), fields[i].bits & mask);
    }
    cr_assert_eq(spk_read_stream_status(&reader), SPK_OK);
    cr_assert_eq(spk_read_stream_next_group(&reader), spk_stream_data_size(stream));
}

/* The model is the list of fields that were not rolled back. */
Test(stream, any_mix_of_writes_groups_and_roll_backs_equals_the_surviving_writes) {
    enum { STEPS = 200 };
    spk_stream *stream = spk_stream_create(NULL);
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t state = seed;
        field fields[STEPS];
        size_t count = 0;
        spk_stream_reset(stream);
        for (int step = 0; step < STEPS; step++) {
            size_t back = count ? count - 1 - random_below(&state, (uint32_t)count) / 4 : 0;
            if (count && fields[back].kind == GROUP) {
                spk_stream_roll_back(stream, fields[back].bits);
                cr_assert_eq(spk_stream_data_size(stream), fields[back].bits);
                count = back + 1;
            }
            fields[count] = random_field(&state);
            write_field(stream, &fields[count++]);
            /* The fresh stream below is never asked, so asking must change nothing. */
            cr_assert_eq(spk_stream_is_empty(stream), spk_stream_data_size(stream) == 0);
        }
        spk_stream *fresh = spk_stream_create(NULL);
        for (size_t i = 0; i < count; i++) {
            field copy = fields[i];
            write_field(fresh, &copy);
            if (fields[i].kind == GROUP) {
                expect_fields(stream, fields[i].bits, fields + i, count - i);
            }
        }
        expect_fields(stream, 0, fields, count);
        cr_assert_eq(spk_stream_data_size(stream), spk_stream_data_size(fresh));
        cr_assert_arr_eq(spk_stream_data(stream), spk_stream_data(fresh),
                         spk_stream_data_size(fresh));
        spk_stream_destroy(fresh);
    }
    spk_stream_destroy(stream);
}

Test(stream, a_zero_takes_one_bit_and_a_partly_filled_byte_counts) {
    spk_stream *stream = spk_stream_create(NULL);
    cr_assert(spk_stream_is_empty(stream));
    for (int i = 0; i < 2; i++) {
        spk_stream_write_u32(stream, 0);
        cr_assert_eq(spk_stream_data_size(stream), 1);
        spk_stream_write_i32(stream, 0);
        spk_stream_write_i64(stream, 0);
        spk_stream_write_double(stream, 0);
    }
    cr_assert_eq(spk_stream_data_size(stream), 1);
    cr_assert_not(spk_stream_is_empty(stream));
    spk_stream_write_u64(stream, 0);
    cr_assert_eq(spk_stream_data_size(stream), 2);
    spk_stream_destroy(stream);
}

Test(stream, padding_is_zero_even_over_rolled_back_ones) {
    spk_stream *stream = spk_stream_create(NULL);
    spk_stream_write_bits(stream, UINT64_MAX, 64);
    spk_stream_roll_back(stream, 1);
    spk_stream_write_u32(stream, 4);
    cr_assert_eq(spk_stream_finish_group(stream), 2);
    cr_assert_arr_eq(spk_stream_data(stream), "\xff\x0b", 2);
    spk_stream_destroy(stream);
}

Test(stream, misuse_latches_until_a_reset) {
    spk_stream *stream = spk_stream_create(NULL);
    spk_stream_write_bool(stream, true);
    spk_stream_roll_back(stream, 2);
    cr_assert_eq(spk_stream_status(stream), SPK_ERROR_MISUSE);
    spk_stream_write_u64(stream, UINT64_MAX);
    spk_stream_write_double(stream, 0.1);
    spk_stream_write_bits(stream, 0, 64);
    spk_stream_roll_back(stream, 0);
    cr_assert_eq(spk_stream_data_size(stream), 1);
    spk_stream_reset(stream);
    cr_assert_eq(spk_stream_status(stream), SPK_OK);
    spk_stream_write_bits(stream, 0, 65);
    cr_assert_eq(spk_stream_status(stream), SPK_ERROR_MISUSE);
    spk_stream_destroy(stream);
}

Test(stream, every_failed_allocation_is_an_error_and_leaks_nothing) {
    for (size_t fail_at = 1;; fail_at++) {
        test_heap heap = {.fail_at = fail_at};
        spk_allocator allocator = test_allocator(&heap);
        spk_stream *stream = spk_stream_create(&allocator);
        for (uint64_t i = 0; stream && i < 1000; i++) {
            spk_stream_write_u64(stream, i);
        }
        spk_status status = stream ? spk_stream_status(stream) : SPK_ERROR_MEMORY;
        spk_stream_destroy(stream);
        cr_assert_eq(heap.live_bytes, 0);
        cr_assert_eq(status, heap.allocations < fail_at ? SPK_OK : SPK_ERROR_MEMORY);
        if (status == SPK_OK) {
            break;
        }
    }
}

Test(read_stream, reports_an_overrun_and_gives_zeros_from_then_on) {
    spk_read_stream reader;
    spk_read_stream_open(&reader, "\xff\xff", 2, 1);
    cr_assert_eq(spk_read_stream_bits(&reader, 6), 63);
    cr_assert_eq(spk_read_stream_bits(&reader, 3), 0);
    cr_assert_eq(spk_read_stream_status(&reader), SPK_ERROR_BAD_INPUT);
    cr_assert_not(spk_read_stream_bool(&reader));
    spk_read_stream_open(&reader, "ab", 2, 3);
    cr_assert_eq(spk_read_stream_status(&reader), SPK_ERROR_BAD_INPUT);
    spk_read_stream_open(&reader, NULL, 0, 0);
    cr_assert_eq(spk_read_stream_status(&reader), SPK_OK);
    cr_assert_eq(spk_read_stream_bits(&reader, 65), 0);
    cr_assert_eq(spk_read_stream_status(&reader), SPK_ERROR_MISUSE);
}

Test(read_stream, refuses_a_number_too_large_for_its_type) {
    spk_stream *stream = spk_stream_create(NULL);
    spk_read_stream reader;
    spk_stream_write_u64(stream, (uint64_t)1 << 32);
    spk_read_stream_open(&reader, spk_stream_data(stream), spk_stream_data_size(stream), 0);
    cr_assert_eq(spk_read_stream_u32(&reader), 0);
    cr_assert_eq(spk_read_stream_status(&reader), SPK_ERROR_BAD_INPUT);
    spk_stream_destroy(stream);

    uint8_t ones[40];
    for (int stops_at_64 = 0; stops_at_64 < 2; stops_at_64++) {
        memset(ones, 0xff, sizeof ones);
        ones[8] ^= (uint8_t)stops_at_64;
        spk_read_stream_open(&reader, ones, sizeof ones, 0);
        cr_assert_eq(spk_read_stream_u64(&reader), 0);
        cr_assert_eq(spk_read_stream_status(&reader), SPK_ERROR_BAD_INPUT);
    }
}
