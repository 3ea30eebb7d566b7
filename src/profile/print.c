/* An inline tree, for people. */
#include "base/error.h"
#include "profile/formats.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct pending_row {
    const spk_samples *samples;
    size_t depth;
} pending_row;

typedef struct tree_printer {
    spk_printer out;
    const spk_allocator *allocator;
    uint64_t whole;
    bool with_lines;
    SPK_ARRAY(pending_row) pending; /* the next row is last */
    spk_entry_list targets;
} tree_printer;

enum { COLUMNS_WIDTH = 32 };

static void print_columns(tree_printer *tree, const spk_samples *samples) {
    uint64_t total = samples->entry.count;
    double share = tree->whole ? 100.0 * (double)total / (double)tree->whole : 0;
    char columns[96];
    snprintf(columns, sizeof columns, "%11" PRIu64 " %5.1f%% %11" PRIu64 "  ", total, share,
             spk_own_total(samples));
    spk_print(&tree->out, columns);
}

static void print_callers(spk_printer *out, const spk_name *context) {
    size_t count;
    const spk_context_frame *frames = spk_context_frames(context, &count);
    for (size_t i = 0; i + 1 < count; i++) {
        spk_print_escaped(out, spk_name_bytes(frames[i].name));
        spk_print(out, ":");
        spk_print_location(out, frames[i].location);
        spk_print(out, " @ ");
    }
}

static void print_row(tree_printer *tree, pending_row row) {
    spk_printer *out = &tree->out;
    print_columns(tree, row.samples);
    spk_print_spaces(out, 2 * row.depth);
    if (row.samples->context) {
        print_callers(out, row.samples->context);
    }
    spk_print_escaped(out, spk_name_bytes(row.samples->entry.name));
    if (row.samples->caller) {
        spk_print(out, " (at ");
        spk_print_location(out, row.samples->entry.location);
        spk_print(out, ")");
    }
    if (row.samples->head > 0) {
        spk_print(out, " (head ");
        spk_print_unsigned(out, row.samples->head);
        spk_print(out, ")");
    }
    spk_print(out, "\n");
}

static bool print_lines(tree_printer *tree, pending_row row) {
    spk_printer *out = &tree->out;
    for (const spk_entry *line = spk_first_entry(row.samples->lines); line; line = line->next) {
        if (line->name) {
            continue;
        }
        if (!spk_list_targets(row.samples->profile, line, &tree->targets)) {
            return false;
        }
        spk_print_spaces(out, COLUMNS_WIDTH + 2 * (row.depth + 1));
        spk_print(out, "line ");
        spk_print_location(out, line->location);
        spk_print(out, ": ");
        spk_print_unsigned(out, line->count);
        for (size_t i = 0; i < tree->targets.count; i++) {
            spk_print(out, i == 0 ? ", calls " : ", ");
            spk_print_escaped(out, spk_name_bytes(tree->targets.items[i]->name));
            spk_print(out, " ");
            spk_print_unsigned(out, tree->targets.items[i]->count);
        }
        spk_print(out, "\n");
    }
    return true;
}

static int order_coldest_first(const void *a, const void *b) {
    return spk_order_functions_by_total(&((const pending_row *)b)->samples,
                                        &((const pending_row *)a)->samples);
}

static bool push_callees(tree_printer *tree, pending_row row) {
    size_t first = tree->pending.count;
    for (spk_entry *callee = spk_first_entry(row.samples->callees); callee; callee = callee->next) {
        pending_row below = {spk_samples_of(callee), row.depth + 1};
        if (!SPK_PUSH(tree->allocator, tree->pending, below)) {
            return false;
        }
    }
    qsort(tree->pending.items + first, tree->pending.count - first, sizeof row,
          order_coldest_first);
    return true;
}

spk_status spk_samples_print(const spk_samples *samples, uint64_t whole, bool with_lines,
                             const spk_writer *writer, spk_error *error) {
    tree_printer tree = {
        .allocator = spk_allocator_of(samples->profile), .whole = whole, .with_lines = with_lines};
    spk_printer_start(&tree.out, writer);
    bool had_memory = SPK_PUSH(tree.allocator, tree.pending, (pending_row){samples, 0});
    while (had_memory && tree.pending.count > 0 && tree.out.status == SPK_OK) {
        pending_row row = tree.pending.items[--tree.pending.count];
        print_row(&tree, row);
        had_memory = (!tree.with_lines || print_lines(&tree, row)) && push_callees(&tree, row);
    }
    SPK_RELEASE_ARRAY(tree.allocator, tree.pending);
    SPK_RELEASE_ARRAY(tree.allocator, tree.targets);
    return had_memory ? spk_printer_flush(&tree.out, error) : spk_fail_memory(error);
}
