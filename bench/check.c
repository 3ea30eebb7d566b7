/* Before anything is timed: both sides must do the same work, and the baseline must
 * be HotSpot's. */
#include "cli/report.h"
#include "parts.h"
#include "reads.h"

#include <stdlib.h>
#include <string.h>

static bool same_bytes(const void *a, const void *b, size_t count, size_t item_size) {
    return memcmp(a, b, count * item_size) == 0;
}

static int compare_roots(const void *a, const void *b) {
    return memcmp(a, b, sizeof(spk_root));
}

/* Roots are a set. */
static size_t sort_distinct(spk_root *roots, size_t count) {
    qsort(roots, count, sizeof *roots, compare_roots);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || compare_roots(&roots[kept - 1], &roots[i]) != 0) {
            roots[kept++] = roots[i];
        }
    }
    return kept;
}

static bool same_monitors(const spk_monitor *a, const spk_monitor *b, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!same_bytes(&a[i].owner, &b[i].owner, 1, sizeof(spk_value)) ||
            !same_bytes(&a[i].lock, &b[i].lock, 1, sizeof(spk_value)) ||
            a[i].eliminated != b[i].eliminated) {
            return false;
        }
    }
    return true;
}

static bool same_frames(const site_answer *a, const site_answer *b) {
    size_t values = 0, monitors = 0, args = 0;
    bool same = a->frame_count == b->frame_count && a->node_count == b->node_count;
    for (size_t i = 0; same && i < a->frame_count; i++) {
        const spk_frame *x = &a->frames[i], *y = &b->frames[i];
        same = x->method == y->method && x->position == y->position && x->flags == y->flags &&
               x->local_count == y->local_count && x->values.count == y->values.count &&
               x->monitors.count == y->monitors.count;
        values += x->values.count;
        monitors += x->monitors.count;
    }
    for (size_t i = 0; same && i < a->node_count; i++) {
        const spk_node *x = &a->nodes[i], *y = &b->nodes[i];
        same = x->op == y->op && x->tag == y->tag && x->args.count == y->args.count;
        args += x->args.count;
    }
    return same && same_bytes(a->values, b->values, values, sizeof(spk_value)) &&
           same_bytes(a->args, b->args, args, sizeof(spk_value)) &&
           same_monitors(a->monitors, b->monitors, monitors);
}

typedef struct checker {
    const workload *work;
    answers theirs, ours;
    SPKI_ARRAY(uint8_t) bytes;
} checker;

/* The name of a read that differs, or null. */
static const char *compare_site(checker *check, const baseline_unit *theirs, const spk_unit *ours,
                                uint32_t pc) {
    answers *a = &check->theirs, *b = &check->ours;
    size_t count = baseline_read_chain(theirs, pc, a->calls);
    if (count != our_read_chain(ours, pc, b) ||
        !same_bytes(a->calls, b->calls, count, sizeof(spk_call))) {
        return "chain";
    }
    count = sort_distinct(a->roots, baseline_read_roots(theirs, pc, a->roots));
    if (count != sort_distinct(b->roots, our_read_roots(ours, pc, b)) ||
        !same_bytes(a->roots, b->roots, count, sizeof(spk_root))) {
        return "roots";
    }
    baseline_read_frames(theirs, pc, &a->site);
    our_read_frames(ours, pc, &b->site);
    return same_frames(&a->site, &b->site) ? NULL : "frames";
}

static void compare_unit(checker *check, size_t index, const baseline_unit *theirs,
                         const char *whose) {
    const workload *work = check->work;
    spki_ir_span sites = work->units.items[index].sites;
    spk_unit ours;
    spk_open(&ours, work->blobs[index].data, work->blobs[index].size);
    for (uint32_t i = 0; i < sites.count; i++) {
        uint32_t pc = work->ir.sites.items[sites.first + i].pc;
        const char *read = compare_site(check, theirs, &ours, pc);
        if (read) {
            bench_fail(work->path, "unit %zu, pc %u: our blob and %s bytes differ in the %s", index,
                       pc, whose, read);
        }
    }
}

static baseline_unit rerecord(checker *check, size_t index, baseline_recorder *recorder,
                              size_t *size) {
    baseline_unit unit;
    *size = record_baseline_unit(check->work, index, recorder, NULL, 0, &unit);
    BENCH_RESERVE(check->bytes, *size + BASELINE_SLACK);
    record_baseline_unit(check->work, index, recorder, check->bytes.items, *size, &unit);
    return unit;
}

/* HotSpot pads the section to a word, with whatever was in memory. */
static bool same_scopes(const baseline_unit *captured, size_t captured_size,
                        const baseline_unit *recorded, size_t size) {
    return size <= captured_size && captured_size <= round_up(size, sizeof(uint64_t)) &&
           same_bytes(baseline_scopes(captured), baseline_scopes(recorded), size, 1);
}

static bool has_nodes(const workload *work, spki_ir_span sites) {
    for (uint32_t i = 0; i < sites.count; i++) {
        if (work->ir.sites.items[sites.first + i].nodes.count) {
            return true;
        }
    }
    return false;
}

bool check_workload(const workload *work, json_t *results) {
    checker check = {.work = work,
                     .theirs = allocate_answers(work->most_entries),
                     .ours = allocate_answers(work->most_entries)};
    baseline_recorder *recorders[] = {baseline_recorder_create(BASELINE_SORTED),
                                      baseline_recorder_create(BASELINE_HASHED)};
    size_t comparable = 0, reproduced = 0, baseline_bytes = 0;
    for (size_t i = 0; i < work->units.count; i++) {
        const baseline_unit *captured = &work->captured.items[i];
        compare_unit(&check, i, captured, "HotSpot's");
        bool same = true;
        size_t size;
        for (size_t r = 0; r < SPKI_COUNT_OF(recorders); r++) {
            baseline_unit recorded = rerecord(&check, i, recorders[r], &size);
            compare_unit(&check, i, &recorded, "the baseline's");
            same = same && same_scopes(captured, work->units.items[i].scopes_size, &recorded,
                                       baseline_scopes_size(recorders[r]));
        }
        baseline_bytes += size;
        /* The IR lacks HotSpot's object ids. */
        if (!has_nodes(work, work->units.items[i].sites)) {
            comparable++;
            reproduced += same;
        }
    }
    put_count(results, "units_without_nodes", comparable);
    put_count(results, "units_reproduced", reproduced);
    put_count(results, "baseline_bytes", baseline_bytes);
    if (reproduced < comparable) {
        cli_warn(work->path, 0,
                 "in %zu units the baseline's recorder gives other bytes than HotSpot",
                 comparable - reproduced);
    }
    for (size_t r = 0; r < SPKI_COUNT_OF(recorders); r++) {
        baseline_recorder_destroy(recorders[r]);
    }
    release_answers(&check.theirs);
    release_answers(&check.ours);
    free(check.bytes.items);
    return reproduced == comparable;
}
