#include "format/check_groups.h"

#include "format/annex.h"
#include "format/dictionary.h"
#include "format/rows.h"
#include "format/sparse_column.h"

typedef struct group_checker {
    const spki_layout *layout;
    const uint8_t *uses;
    uint32_t *shapes;   /* by offset: 0 if not seen, else one more than the shape */
    uint64_t bits_left; /* groups do not overlap, so together they fit the stream */
    const char *fault;
} group_checker;

static bool refuse_group(group_checker *checker, const char *fault) {
    checker->fault = checker->fault ? checker->fault : fault;
    return false;
}

/* True if there is a group to check: it exists, and has not been seen. */
static bool is_new_group(group_checker *checker, uint32_t offset, uint32_t shape) {
    if (offset == 0 || checker->fault) {
        return false;
    }
    if (offset > checker->layout->stream_size) {
        return refuse_group(checker, "a group's offset is outside the stream");
    }
    uint32_t seen = checker->shapes[offset - 1];
    checker->shapes[offset - 1] = shape + 1;
    if (seen != 0 && seen != shape + 1) {
        refuse_group(checker, "a group is read in two ways");
    }
    return seen == 0;
}

/* Each loop over a group stops at its first fault, and a fault ends all checking. So the work is
 * the stream's size, and that of one group at most. */
static bool charge_group(group_checker *checker, uint32_t offset, const spki_bit_reader *end) {
    const spki_layout *layout = checker->layout;
    uint64_t bits = end->at - spki_group_at(layout, offset);
    if (end->overflowed) {
        return refuse_group(checker, "a group has a number that is too large");
    }
    if (end->at > spki_group_at(layout, layout->stream_size + 1) || bits > checker->bits_left) {
        return refuse_group(checker, "a group runs past the stream's end, or over another");
    }
    checker->bits_left -= bits;
    return true;
}

static bool check_value_index(group_checker *checker, uint32_t index) {
    return (index < checker->layout->dictionary_count && checker->uses[index] & SPKI_USE_VALUE) ||
           refuse_group(checker, "a group names a value that does not exist");
}

static bool check_optional_index(group_checker *checker, uint32_t index_or_dead) {
    return index_or_dead == 0 || check_value_index(checker, index_or_dead - 1);
}

static bool is_within_blob(const group_checker *checker, const spki_bit_reader *reader) {
    return reader->at <= (uint64_t)checker->layout->size * 8;
}

static void check_monitors(group_checker *checker, uint32_t offset) {
    if (!is_new_group(checker, offset, SPKI_SHAPE_MONITORS)) {
        return;
    }
    const spki_layout *layout = checker->layout;
    spki_bit_reader reader = spki_reader_at(&layout->span, spki_group_at(layout, offset));
    uint32_t count = spki_get_monitor_count(&reader);
    for (uint32_t i = 0; i < count && !checker->fault && is_within_blob(checker, &reader); i++) {
        spki_draft_monitor monitor = spki_get_monitor(&reader);
        check_optional_index(checker, monitor.owner);
        check_optional_index(checker, monitor.lock);
    }
    charge_group(checker, offset, &reader);
}

/* Returns the offset of the list's base, if the list is new and has one. */
static uint32_t check_own_entries(group_checker *checker, uint32_t offset, uint32_t local_count) {
    if (!is_new_group(checker, offset, local_count)) {
        return 0;
    }
    const spki_layout *layout = checker->layout;
    spki_list_reader list;
    spki_open_list(&list, &layout->span, spki_group_at(layout, offset), local_count);
    uint32_t least_slot = 0;
    while (!checker->fault && is_within_blob(checker, &list.body) && spki_next_entry(&list)) {
        if (list.entry.slot < least_slot || list.entry.slot >= list.count) {
            refuse_group(checker, "a value lies outside its list");
        }
        least_slot = list.entry.slot + 1;
        if (list.base) {
            check_optional_index(checker, list.entry.index);
        } else {
            check_value_index(checker, list.entry.index);
        }
    }
    charge_group(checker, offset, &list.body);
    check_monitors(checker, list.monitors);
    return list.base;
}

static void check_list(group_checker *checker, uint32_t offset, uint32_t local_count) {
    uint32_t base = check_own_entries(checker, offset, local_count);
    if (base) {
        const spki_layout *layout = checker->layout;
        spki_list_reader list;
        check_own_entries(checker, base, local_count);
        spki_open_list(&list, &layout->span, spki_group_at(layout, base), local_count);
        if (list.base) {
            refuse_group(checker, "a list's base has a base");
        }
    }
}

static void check_annex(group_checker *checker, uint32_t offset) {
    if (!is_new_group(checker, offset, SPKI_SHAPE_ANNEX)) {
        return;
    }
    const spki_layout *layout = checker->layout;
    spki_bit_reader reader = spki_reader_at(&layout->span, spki_group_at(layout, offset));
    spki_annex annex = spki_get_annex(&reader);
    charge_group(checker, offset, &reader);
    check_list(checker, annex.extra, 0);
    for (uint32_t i = 0; i < annex.node_count && !checker->fault; i++) {
        spki_draft_node node = spki_get_node(&layout->span, &annex, i);
        spk_list args;
        check_list(checker, node.args, 0);
        spki_get_any_list(layout, node.args, 0, &args);
        refuse_group(checker, spki_check_node(node.op, args.count));
    }
}

static void check_frame_group(group_checker *checker, uint32_t offset, uint32_t call) {
    const spki_layout *layout = checker->layout;
    if (call < layout->call_count) {
        check_list(checker, offset, spki_get_call(layout, call, SPKI_ANY_ROWS).local_count);
    } else if (offset) {
        refuse_group(checker, "a group belongs to no frame");
    }
}

const char *spki_check_groups(const spki_layout *layout, const uint8_t *uses, uint32_t *shapes) {
    group_checker checker = {layout, uses, shapes, (uint64_t)layout->stream_size * 8, NULL};
    for (uint32_t i = 0; i < layout->call_count; i++) {
        spki_draft_call call = spki_get_call(layout, i, SPKI_ANY_ROWS);
        check_frame_group(&checker, call.caller_group, call.caller);
    }
    /* Without these columns, a site need not take a single bit of the blob. */
    bool has_columns = layout->frame_groups.count || layout->annexes.count;
    for (uint32_t i = 0; has_columns && i < layout->site_count; i++) {
        check_frame_group(&checker, spki_get_sparse_offset(layout, &layout->frame_groups, i),
                          spki_get_site_row(layout, i, SPKI_ANY_ROWS).call);
        check_annex(&checker, spki_get_sparse_offset(layout, &layout->annexes, i));
    }
    return checker.fault;
}
