/* Random mappings, with a plain model of their counts beside them. */
#include "coverage/helpers.h"

enum { FUNCTIONS = 5, COUNTERS = 24, REGIONS = 30 };

typedef struct known_counter {
    spk_counter counter;
    int64_t value;
} known_counter;

typedef struct model_function {
    char name[16];
    uint64_t hash;
    spk_region regions[2 * REGIONS + 1];
    size_t region_count;
    const char *paths[REGIONS + 1];
    uint32_t view_count;
} model_function;

static const char *random_path(uint64_t *seed) {
    static const char *const paths[] = {"/a.src", "/dir/b.src", "/\xc3\xa9 \"c\".src"};
    return paths[random_below(seed, 3)];
}

/* Fills `pool` with counters whose values are not negative, and adds the real ones' counts. */
static void make_counters(spk_coverage_function *function, uint64_t *seed, known_counter *pool) {
    uint64_t counts[COUNTERS];
    size_t real = 0;
    pool[0] = (known_counter){SPK_NEVER, 0};
    for (uint32_t i = 1; i < COUNTERS; i++) {
        known_counter x = pool[random_below(seed, i)];
        known_counter y = pool[random_below(seed, i)];
        if (i == 1 || random_below(seed, 3) == 0) {
            counts[real] = random_next(seed) >> (26 + random_below(seed, 38));
            pool[i] = (known_counter){spk_coverage_new_counter(function), (int64_t)counts[real++]};
        } else if (x.value >= y.value) {
            pool[i] = (known_counter){spk_coverage_difference(function, x.counter, y.counter),
                                      x.value - y.value};
        } else {
            pool[i] = (known_counter){spk_coverage_sum(function, x.counter, y.counter),
                                      x.value + y.value};
        }
    }
    spk_coverage_add_counts(function, counts, real);
}

/* Adds a region, and notes what should come back. */
static void add_region(spk_coverage_function *function, model_function *model, spk_region region,
                       known_counter first, known_counter second) {
    region.count = region.kind == SPK_REGION_SKIPPED ? 0 : (uint64_t)first.value;
    switch (region.kind) {
    case SPK_REGION_CODE:
        spk_coverage_add_code(function, region.view, region.range, first.counter);
        break;
    case SPK_REGION_GAP:
        spk_coverage_add_gap(function, region.view, region.range, first.counter);
        break;
    case SPK_REGION_SKIPPED: spk_coverage_add_skipped(function, region.view, region.range); break;
    case SPK_REGION_BRANCH:
        spk_coverage_add_branch(function, region.view, region.range, first.counter, second.counter);
        region.false_count = (uint64_t)second.value;
        break;
    default:
        region.expanded_view = spk_coverage_add_expansion(function, region.view, region.range,
                                                          model->paths[model->view_count++]);
    }
    if (region.range.column == 0) {
        region.range.column = 1;
        region.range.end_column = UINT32_MAX;
    }
    model->regions[model->region_count++] = region;
}

/* Each region of a function starts on a line of its own, after line 1. */
static spk_source_range random_range(uint64_t *seed, uint32_t number) {
    uint32_t line = 2 + random_below(seed, 1U << random_below(seed, 20)) * REGIONS + number;
    uint32_t column = random_below(seed, 5) ? 1 + random_below(seed, 300) : 0;
    uint32_t width = column ? random_below(seed, 1U << random_below(seed, 31)) : 0;
    return (spk_source_range){line, column, line + random_below(seed, 200), column + width};
}

static void make_function(spk_coverage *coverage, uint64_t *seed, model_function *model) {
    model->hash = random_next(seed);
    model->paths[model->view_count++] = random_path(seed);
    spk_coverage_function *function =
        spk_coverage_add_function(coverage, model->name, model->hash, model->paths[0]);
    known_counter pool[COUNTERS];
    make_counters(function, seed, pool);
    add_region(function, model, (spk_region){.range = on_line(1)}, pool[1], pool[0]);
    for (uint32_t i = random_below(seed, REGIONS); i-- > 0;) {
        spk_region region = {.range = random_range(seed, i)};
        region.kind = random_below(seed, SPK_REGION_BRANCH + 1);
        region.view = random_below(seed, model->view_count);
        known_counter first = pool[random_below(seed, COUNTERS)];
        model->paths[model->view_count] = random_path(seed);
        add_region(function, model, region, first, pool[random_below(seed, COUNTERS)]);
        if (region.kind == SPK_REGION_EXPANSION) {
            spk_region body = {.range = on_line(1), .view = model->view_count - 1};
            add_region(function, model, body, first, pool[0]);
        }
    }
}

static int by_view_and_line(const void *first, const void *second) {
    const spk_region *a = first;
    const spk_region *b = second;
    return a->view != b->view ? (int)a->view - (int)b->view
                              : (int)a->range.line - (int)b->range.line;
}

static bool equals_model(const spk_coverage *coverage, model_function *model) {
    spk_coverage_report report = evaluate(coverage, model->name);
    bool equal = report.hash == model->hash && !report.mismatched &&
                 report.view_count == model->view_count &&
                 report.region_count == model->region_count;
    for (size_t i = 0; equal && i < report.view_count; i++) {
        equal = strcmp(report.paths[i], model->paths[i]) == 0;
    }
    qsort(model->regions, model->region_count, sizeof(spk_region), by_view_and_line);
    for (size_t i = 0; equal && i < report.region_count; i++) {
        spk_region got = report.regions[i];
        got.counter = got.false_counter = SPK_NEVER; /* expressions are numbered anew */
        equal = memcmp(&got, &model->regions[i], sizeof got) == 0;
    }
    return equal;
}

static void make_coverage(spk_coverage *coverage, uint64_t seed, model_function *models) {
    for (int i = 0; i < FUNCTIONS; i++) {
        models[i] = (model_function){0};
        snprintf(models[i].name, sizeof models[i].name, "f%d:%u", i, random_below(&seed, 9999));
        make_function(coverage, &seed, &models[i]);
    }
}

Test(round_trip, random_mappings_come_back_equal) {
    static model_function models[FUNCTIONS];
    for (uint32_t seed = 1; seed <= 300; seed++) {
        spk_coverage_options options = {.struct_size = sizeof options, .version = 5 + seed % 2};
        spk_coverage *built = spk_coverage_create(&options, NULL);
        make_coverage(built, seed, models);
        size_t clamped;
        spk_coverage *read = round_trip(built, &clamped);
        spk_coverage *read_again = round_trip(read, &clamped);
        for (int i = 0; i < FUNCTIONS; i++) {
            cr_assert(equals_model(built, &models[i]) && equals_model(read, &models[i]) &&
                          equals_model(read_again, &models[i]),
                      "seed %u, function %d", seed, i);
        }
        cr_assert_null(spk_coverage_function_at(read, FUNCTIONS));
        spk_coverage_destroy(built);
        spk_coverage_destroy(read);
        spk_coverage_destroy(read_again);
    }
}

/* Builds, writes, reads, reads both kinds of profile and evaluates, until something fails. */
static spk_status do_everything(const spk_allocator *allocator, written_files *files) {
    static model_function models[FUNCTIONS];
    spk_coverage *built = spk_coverage_create(NULL, allocator);
    make_coverage(built, 1, models);
    spk_coverage *read = NULL;
    spk_error error = {0};
    char text[512];
    int size = snprintf(text, sizeof text, "%s\n0\n2\n1\n1\n", models[0].name);
    spk_coverage_report report;
    bool done =
        !write_files(built, files, &error) &&
        !spk_coverage_read(&read, files->object.data, files->object.size, allocator, &error) &&
        !read_counts(read, files->profile.data, files->profile.size, &error) &&
        !read_counts(read, text, (size_t)size, &error) &&
        !spk_coverage_evaluate(spk_coverage_function_at(read, 0), &report, &error);
    cr_assert_eq(done, error.status == SPK_OK);
    spk_coverage_destroy(built);
    spk_coverage_destroy(read);
    free_files(files);
    return error.status;
}

Test(round_trip, each_allocation_may_fail) {
    test_heap heap = {0};
    spk_allocator allocator = test_allocator(&heap);
    cr_assert_eq(do_everything(&allocator, &(written_files){0}), SPK_OK);
    size_t allocations = heap.allocations;
    for (size_t n = 1; n <= allocations; n++) {
        heap = (test_heap){.fail_at = n};
        cr_assert_eq(do_everything(&allocator, &(written_files){0}), SPK_ERROR_MEMORY, "at %zu", n);
        cr_assert_eq(heap.live_bytes, 0);
    }
    cr_log_info("failed each of %zu allocations", allocations);
}

Test(round_trip, each_write_may_fail) {
    cr_assert_eq(do_everything(NULL, &(written_files){.object.fail_at = 1}), SPK_ERROR_IO);
    cr_assert_eq(do_everything(NULL, &(written_files){.profile.fail_at = 1}), SPK_ERROR_IO);
    /* There is no second write to fail. */
    cr_assert_eq(do_everything(NULL, &(written_files){.object.fail_at = 2, .profile.fail_at = 2}),
                 SPK_OK);
}
