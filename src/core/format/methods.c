/* The table of methods. A VM's ids are often offsets or hashes, and several calls have each, so the
 * table holds each once and the calls hold indexes. rows.c checks those. */
#include "format/methods.h"

#include "format/sections.h"

enum {
    NARROW_ID_BITS = 12, /* narrower ids would save too little to be worth a second load */
    MOST_PROBES = 16
};

/* The hash is fixed, so the same ids give the same table. Ids that are aimed at one slot are only
 * stored more than once. */
static uint32_t index_of_method(spki_methods_plan *plan, uint32_t id, unsigned table_bits) {
    uint32_t *table = plan->table.items;
    uint64_t slot = spki_slot_by_hash(id, table_bits);
    for (unsigned probe = 1; probe < MOST_PROBES && table[slot]; probe++) {
        if (plan->ids.items[table[slot] - 1] == id) {
            return table[slot] - 1;
        }
        slot = (slot + probe) & spki_mask(table_bits);
    }
    plan->ids.items[plan->ids.count++] = id;
    table[slot] = (uint32_t)plan->ids.count;
    return table[slot] - 1;
}

bool spki_plan_methods(const spk_allocator *allocator, const spki_draft *draft,
                       const spki_layout *layout, spki_methods_plan *plan) {
    plan->bits_saved = 0;
    if (layout->method_width <= NARROW_ID_BITS) {
        return true;
    }
    size_t count = draft->calls.count;
    unsigned table_bits = spki_width(count) + 1;
    size_t table_size = (size_t)1 << table_bits;
    if (!SPKI_RESERVE(allocator, plan->ids, count) ||
        !SPKI_RESERVE(allocator, plan->indexes, count) ||
        !SPKI_RESERVE(allocator, plan->table, table_size)) {
        return false;
    }
    memset(plan->table.items, 0, table_size * sizeof *plan->table.items);
    plan->ids.count = 0;
    for (size_t i = 0; i < count; i++) {
        plan->indexes.items[i] = index_of_method(plan, draft->calls.items[i].method, table_bits);
    }
    uint64_t id_count = plan->ids.count;
    uint64_t in_rows = (uint64_t)count * layout->method_width;
    uint64_t with_table = spki_number_bits(id_count - 1) + id_count * layout->method_width +
                          (uint64_t)count * spki_index_width(id_count);
    plan->bits_saved = in_rows - SPKI_MIN(in_rows, with_table);
    return true;
}

void spki_write_methods(spk_stream *parts, const spki_methods_plan *plan, spki_layout *layout) {
    layout->parts |= SPKI_PART_METHODS;
    layout->method_count = plan->ids.count;
    spk_stream_write_u64(parts, plan->ids.count - 1);
    for (size_t i = 0; i < plan->ids.count; i++) {
        spk_stream_write_bits(parts, plan->ids.items[i], layout->method_width);
    }
}
