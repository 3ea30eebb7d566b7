#include "format/maps.h"

#include "format/dictionary.h"

/* One block on its way out. */
typedef struct block_packer {
    const spki_draft *draft;
    const spki_layout *layout;
    spki_maps_plan *plan;
    const spki_draft_site *sites;
    uint32_t site_count;
    uint32_t number;       /* of the block, from 1 */
    uint32_t width;        /* roots in the plan's list */
    uint32_t direct_width; /* one more than their largest index */
    size_t words;          /* in each of the plan's bitmaps; bitmap 0 is empty */
    uint32_t changes, map_count;
    uint64_t set_bits; /* counted only if a bitmap has several words */
} block_packer;

static uint64_t *block_bitmap(const block_packer *packer, size_t map) {
    return packer->plan->bitmaps.items + map * packer->words;
}

/* Adds a root to the block's list if it is new, without a branch, which would mispredict. */
SPKI_INLINE uint32_t column_of_root(spki_root_column *columns, uint32_t *list, uint32_t *width,
                                    uint32_t block, uint32_t root) {
    spki_root_column known = columns[root];
    uint32_t is_new = known.block != block;
    uint32_t column = known.column ^ ((known.column ^ *width) & (0 - is_new));
    columns[root] = (spki_root_column){block, column};
    list[*width] = root;
    *width += is_new;
    return column;
}

static void list_derived_roots(block_packer *packer) {
    const spki_draft *draft = packer->draft;
    for (uint32_t i = 0; i < packer->site_count; i++) {
        for (uint32_t j = 0; j < packer->sites[i].root_count; j++) {
            uint32_t root = draft->roots.items[packer->sites[i].first_root + j];
            if (spki_entry_root_kind(draft->dictionary.items[root]) == SPK_ROOT_DERIVED) {
                column_of_root(packer->plan->columns.items, packer->plan->list.items,
                               &packer->width, packer->number, root);
            }
        }
    }
}

/* Lists the block's roots, and keeps a bitmap over that list for each change of map. Repeated
 * roots vanish here. False if a site has too many. */
static bool collect_maps(block_packer *packer) {
    spki_root_column *columns = packer->plan->columns.items;
    uint32_t *list = packer->plan->list.items;
    uint32_t width = packer->width;
    size_t words = packer->words;
    uint64_t *before = block_bitmap(packer, 0);
    memset(before, 0, words * sizeof *before);
    for (uint32_t i = 0; i < packer->site_count; i++) {
        const spki_draft_site *site = &packer->sites[i];
        const uint32_t *roots = packer->draft->roots.items;
        uint32_t end = site->first_root + site->root_count;
        uint64_t *bitmap = before + words;
        uint32_t is_change;
        uint64_t set_bits = 0;
        if (SPKI_LIKELY(words == 1)) {
            uint64_t word = 0;
            for (uint32_t j = site->first_root; j < end; j++) {
                word |= (uint64_t)1
                        << column_of_root(columns, list, &width, packer->number, roots[j]);
            }
            *bitmap = word;
            is_change = site->has_map & (word != *before);
        } else {
            memset(bitmap, 0, words * sizeof *bitmap);
            for (uint32_t j = site->first_root; j < end; j++) {
                uint32_t column = column_of_root(columns, list, &width, packer->number, roots[j]);
                set_bits += ~bitmap[column / 64] >> column % 64 & 1;
                bitmap[column / 64] |= (uint64_t)1 << column % 64;
            }
            is_change = site->has_map && memcmp(bitmap, before, words * sizeof *bitmap) != 0;
            if (set_bits > SPK_MAX_ROOTS) {
                return false;
            }
        }
        packer->changes |= is_change << i;
        packer->set_bits += set_bits * is_change;
        before += words * is_change;
    }
    packer->width = width;
    packer->map_count = spki_popcount(packer->changes);
    for (uint32_t column = 0; column < width; column++) {
        packer->direct_width = SPKI_MAX(packer->direct_width, list[column] + 1);
    }
    return true;
}

SPKI_INLINE void put_map_bitmap(spki_bit_writer *writer, const uint64_t *bitmap, uint32_t width) {
    for (uint32_t done = 0; done < width; done += 32) {
        spki_put(writer, (uint32_t)(bitmap[done / 64] >> done % 64), SPKI_MIN(width - done, 32));
    }
}

static void put_listed(spki_bit_writer *writer, const block_packer *packer) {
    spki_bit_writer out = *writer;
    unsigned index_width = packer->layout->index_width;
    for (uint32_t column = 0; column < packer->width; column++) {
        spki_put(&out, packer->plan->list.items[column], index_width);
    }
    for (uint32_t map = 1; map <= packer->map_count; map++) {
        put_map_bitmap(&out, block_bitmap(packer, map), packer->width);
    }
    *writer = out;
}

static void put_direct(spki_bit_writer *writer, const block_packer *packer) {
    uint64_t *bitmap = block_bitmap(packer, 0);
    for (uint32_t rest = packer->changes; rest; rest &= rest - 1) {
        const spki_draft_site *site = &packer->sites[spki_lowest_bit(rest)];
        for (uint32_t i = 0; i * 64 < packer->direct_width; i++) {
            bitmap[i] = 0;
        }
        for (uint32_t i = 0; i < site->root_count; i++) {
            uint32_t root = packer->draft->roots.items[site->first_root + i];
            bitmap[root / 64] |= (uint64_t)1 << root % 64;
        }
        put_map_bitmap(writer, bitmap, packer->direct_width);
    }
}

static void put_runs(spki_bit_writer *writer, const block_packer *packer) {
    uint32_t end = 0;
    for (uint32_t map = 1; map <= packer->map_count; map++) {
        for (size_t i = 0; i < packer->words; i++) {
            end += spki_popcount64(block_bitmap(packer, map)[i]);
        }
        spki_put(writer, end, spki_run_end_width(packer->layout));
    }
    for (uint32_t map = 1; map <= packer->map_count; map++) {
        for (size_t i = 0; i < packer->words; i++) {
            for (uint64_t rest = block_bitmap(packer, map)[i]; rest; rest &= rest - 1) {
                spki_put(writer, packer->plan->list.items[i * 64 + spki_lowest_bit(rest)],
                         packer->layout->index_width);
            }
        }
    }
}

/* Writes the block in its smallest form. */
static void write_block(const block_packer *packer, bool has_derived, spki_map_block *block) {
    uint64_t maps = packer->map_count;
    uint64_t index_width = packer->layout->index_width;
    uint64_t listed = (index_width + maps) * packer->width;
    uint64_t direct = has_derived ? UINT64_MAX : maps * packer->direct_width;
    uint64_t runs = maps * spki_run_end_width(packer->layout) + packer->set_bits * index_width;
    spk_stream *bits = &packer->plan->bits;
    spki_bit_writer writer;
    *block = (spki_map_block){bits->bit_count, SPKI_MAP_LISTED, packer->width, packer->changes};
    if (!spki_stream_begin(bits, listed, &writer)) {
        return;
    }
    /* Runs are the slowest to read, so they are kept for bitmaps of more than a word. */
    if (packer->width > 64 && runs < SPKI_MIN(listed, direct)) {
        block->form = SPKI_MAP_RUNS;
        block->width = 0;
        put_runs(&writer, packer);
    } else if (direct <= listed) {
        block->form = SPKI_MAP_DIRECT;
        block->width = packer->direct_width;
        put_direct(&writer, packer);
    } else {
        put_listed(&writer, packer);
    }
    spki_stream_end(bits, &writer);
}

static bool has_derived_root(const spki_draft *draft) {
    bool found = false;
    for (size_t i = 0; i < draft->dictionary.count; i++) {
        found |= spki_entry_root_kind(draft->dictionary.items[i]) == SPK_ROOT_DERIVED;
    }
    return found;
}

spk_status spki_plan_maps(const spk_allocator *allocator, const spki_draft *draft,
                          spki_layout *layout, spki_maps_plan *plan) {
    size_t entries = draft->dictionary.count;
    uint32_t site_count = layout->map_mode == SPKI_MAPS_NONE ? 0 : layout->site_count;
    plan->blocks.count = 0;
    spk_stream_reset(&plan->bits);
    layout->index_width = spki_index_width(entries);
    if (!SPKI_RESERVE(allocator, plan->blocks, site_count / SPKI_MAP_BLOCK_SITES + 1) ||
        !SPKI_RESERVE(allocator, plan->columns, entries + 1) ||
        !SPKI_RESERVE(allocator, plan->list, entries + 1) ||
        !SPKI_RESERVE(allocator, plan->bitmaps, (entries / 64 + 1) * (SPKI_MAP_BLOCK_SITES + 1))) {
        return SPK_ERROR_MEMORY;
    }
    memset(plan->columns.items, 0, entries * sizeof *plan->columns.items);
    bool may_have_derived = has_derived_root(draft);
    uint64_t last_at = 0;
    for (uint32_t first = 0; first < site_count; first += SPKI_MAP_BLOCK_SITES) {
        block_packer packer = {.draft = draft,
                               .layout = layout,
                               .plan = plan,
                               .sites = draft->sites.items + first,
                               .site_count = SPKI_MIN(site_count - first, SPKI_MAP_BLOCK_SITES),
                               .number = (uint32_t)plan->blocks.count + 1};
        size_t root_count = 0;
        for (uint32_t i = 0; i < packer.site_count; i++) {
            root_count += packer.sites[i].root_count;
        }
        packer.words = SPKI_MIN(root_count, entries) / 64 + 1;
        if (may_have_derived) {
            list_derived_roots(&packer);
        }
        bool has_derived = packer.width != 0;
        if (!collect_maps(&packer)) {
            return SPK_ERROR_LIMIT;
        }
        last_at = plan->bits.bit_count;
        write_block(&packer, has_derived, &plan->blocks.items[plan->blocks.count++]);
    }
    layout->map_offset_width = spki_header_width(last_at);
    return plan->bits.status;
}

void spki_put_maps(spki_bit_writer *writer, const spki_maps_plan *plan, const spki_layout *layout) {
    spki_bit_writer out = *writer;
    for (size_t i = 0; i < plan->blocks.count; i++) {
        spki_map_block block = plan->blocks.items[i];
        uint32_t sites_left = layout->site_count - (uint32_t)i * SPKI_MAP_BLOCK_SITES;
        spki_put(&out, block.at, layout->map_offset_width);
        spki_put(&out, block.form, SPKI_MAP_FORM_BITS);
        spki_put(&out, block.width, spki_root_count_width(layout));
        spki_put(&out, block.changes, SPKI_MIN(sites_left, SPKI_MAP_BLOCK_SITES));
    }
    spki_put_stream(&out, &plan->bits);
    *writer = out;
}
