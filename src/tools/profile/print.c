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
    spki_printer out;
    const spk_allocator *allocator;
    uint64_t whole;
    bool with_lines;
    SPKI_ARRAY(pending_row) pending; /* the next row is last */
    spki_entry_list targets;
} tree_printer;

enum { COLUMNS_WIDTH = 32, MAX_INDENTED_DEPTH = 40 };

/* Deeper rows state their depth instead. Otherwise the output would grow as its square. */
static size_t indent_of(pending_row row) {
    return 2 * (row.depth < MAX_INDENTED_DEPTH ? row.depth : MAX_INDENTED_DEPTH);
}

static void print_columns(tree_printer *tree, const spk_samples *samples) {
    uint64_t total = samples->entry.count;
    double share = tree->whole ? 100.0 * (double)total / (double)tree->whole : 0;
    char columns[96];
    snprintf(columns, sizeof columns, "%11" PRIu64 " %5.1f%% %11" PRIu64 "  ", total, share,
             spki_own_total(samples));
    spki_print(&tree->out, columns);
}

static void print_callers(spki_printer *out, const spki_name *context) {
    size_t count;
    const spki_context_frame *frames = spki_context_frames(context, &count);
    for (size_t i = 0; i + 1 < count; i++) {
        spki_print_escaped(out, spki_name_bytes(frames[i].name));
        spki_print(out, ":");
        spki_print_location(out, frames[i].location);
        spki_print(out, " @ ");
    }
}

static void print_row(tree_printer *tree, pending_row row) {
    spki_printer *out = &tree->out;
    print_columns(tree, row.samples);
    spki_print_spaces(out, indent_of(row));
    if (row.depth > MAX_INDENTED_DEPTH) {
        spki_print(out, "[depth ");
        spki_print_unsigned(out, row.depth);
        spki_print(out, "] ");
    }
    if (row.samples->context) {
        print_callers(out, row.samples->context);
    }
    spki_print_escaped(out, spki_name_bytes(row.samples->entry.name));
    if (row.samples->caller) {
        spki_print(out, " (at ");
        spki_print_location(out, row.samples->entry.location);
        spki_print(out, ")");
    }
    if (row.samples->head > 0) {
        spki_print(out, " (head ");
        spki_print_unsigned(out, row.samples->head);
        spki_print(out, ")");
    }
    spki_print(out, "\n");
}

static bool print_lines(tree_printer *tree, pending_row row) {
    spki_printer *out = &tree->out;
    for (const spki_entry *line = spki_first_entry(row.samples->lines); line; line = line->next) {
        if (line->name) {
            continue;
        }
        if (!spki_list_targets(row.samples->profile, line, &tree->targets)) {
            return false;
        }
        spki_print_spaces(out, COLUMNS_WIDTH + indent_of(row) + 2);
        spki_print(out, "line ");
        spki_print_location(out, line->location);
        spki_print(out, ": ");
        spki_print_unsigned(out, line->count);
        for (size_t i = 0; i < tree->targets.count; i++) {
            spki_print(out, i == 0 ? ", calls " : ", ");
            spki_print_escaped(out, spki_name_bytes(tree->targets.items[i]->name));
            spki_print(out, " ");
            spki_print_unsigned(out, tree->targets.items[i]->count);
        }
        spki_print(out, "\n");
    }
    return true;
}

static int order_coldest_first(const void *a, const void *b) {
    return spki_order_functions_by_total(&((const pending_row *)b)->samples,
                                         &((const pending_row *)a)->samples);
}

static bool push_callees(tree_printer *tree, pending_row row) {
    size_t first = tree->pending.count;
    for (spki_entry *callee = spki_first_entry(row.samples->callees); callee;
         callee = callee->next) {
        pending_row below = {spki_samples_of(callee), row.depth + 1};
        if (!SPKI_PUSH(tree->allocator, tree->pending, below)) {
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
        .allocator = spki_allocator_of(samples->profile), .whole = whole, .with_lines = with_lines};
    spki_printer_start(&tree.out, writer);
    bool had_memory = SPKI_PUSH(tree.allocator, tree.pending, (pending_row){samples, 0});
    while (had_memory && tree.pending.count > 0 && tree.out.status == SPK_OK) {
        pending_row row = tree.pending.items[--tree.pending.count];
        print_row(&tree, row);
        had_memory = (!tree.with_lines || print_lines(&tree, row)) && push_callees(&tree, row);
    }
    SPKI_RELEASE_ARRAY(tree.allocator, tree.pending);
    SPKI_RELEASE_ARRAY(tree.allocator, tree.targets);
    return had_memory ? spki_printer_flush(&tree.out, error) : spki_fail_memory(error);
}
