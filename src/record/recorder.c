/* The recorder's life, its errors, its sites, and going back. */
#include "base/error.h"
#include "record/state.h"

/* ---- Errors ---- */

void spk_latch(spk_recorder *recorder, spk_status status, const char *format, ...) {
    if (!recorder || recorder->phase == SPK_FAILED) {
        return;
    }
    spk_error cause;
    va_list arguments;
    va_start(arguments, format);
    spk_vfail_at(&cause, status, 0, format, arguments);
    va_end(arguments);
    recorder->error = cause;
    if (recorder->phase == SPK_IN_SITE) {
        spk_fail(&recorder->error, status, "site %lu: %s",
                 (unsigned long)recorder->before_site.sites, cause.message);
    }
    recorder->phase = SPK_FAILED;
    spk_forget_list(recorder);
}

void spk_latch_memory(spk_recorder *recorder) {
    spk_latch(recorder, SPK_ERROR_MEMORY, "out of memory");
}

void spk_latch_out_of_order(spk_recorder *recorder, const char *function) {
    static const char *const phases[] = {"outside a site", "inside a site", "after spk_finish", ""};
    if (recorder) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "%s was called %s", function,
                  phases[recorder->phase]);
    }
}

const spk_error *spk_recorder_error(const spk_recorder *recorder) {
    static const spk_error no_recorder = {SPK_ERROR_MEMORY, 0, 0, "out of memory"};
    return recorder ? &recorder->error : &no_recorder;
}

/* ---- Going back ---- */

static spk_extent current_extent(const spk_recorder *recorder) {
    const spk_draft *draft = &recorder->draft;
    return (spk_extent){(uint32_t)draft->sites.count, (uint32_t)draft->calls.count,
                        (uint32_t)draft->dictionary.count, (uint32_t)draft->roots.count,
                        (uint32_t)recorder->groups.known.count};
}

static void cut_back(spk_recorder *recorder, spk_extent extent) {
    spk_draft *draft = &recorder->draft;
    draft->sites.count = extent.sites;
    draft->calls.count = extent.calls;
    draft->roots.count = extent.roots;
    spk_index_cut(&recorder->call_index, extent.calls);
    spk_cut_dictionary(recorder, extent.dictionary);
    spk_cut_groups(&recorder->groups, extent.groups);
    spk_forget_list(recorder);
    recorder->phase = SPK_BETWEEN_SITES;
}

void spk_abandon_site(spk_recorder *recorder) {
    if (spk_expect(recorder, SPK_IN_SITE, __func__)) {
        cut_back(recorder, recorder->before_site);
    }
}

spk_mark spk_set_mark(spk_recorder *recorder) {
    if (!spk_expect(recorder, SPK_BETWEEN_SITES, __func__)) {
        return 0;
    }
    spk_saved_mark mark = {current_extent(recorder), ++recorder->serial};
    if (!SPK_PUSH(&recorder->allocator, recorder->marks, mark)) {
        spk_latch_memory(recorder);
    }
    return spk_ticket(recorder->marks.count - 1, mark.serial);
}

void spk_abandon_since(spk_recorder *recorder, spk_mark mark) {
    if (!spk_expect_unfinished(recorder, __func__)) {
        return;
    }
    uint32_t place = spk_ticket_place(mark);
    if (place >= recorder->marks.count ||
        recorder->marks.items[place].serial != spk_ticket_serial(mark)) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "the mark was abandoned, or is not of this unit");
        return;
    }
    recorder->marks.count = (size_t)place + 1;
    cut_back(recorder, recorder->marks.items[place].extent);
}

/* ---- Life ---- */

spk_recorder *spk_recorder_create(const spk_allocator *allocator) {
    spk_allocator chosen = spk_allocator_or_libc(allocator);
    spk_recorder *recorder = spk_allocate_zeroed(&chosen, 1, sizeof *recorder);
    if (!recorder) {
        return NULL;
    }
    recorder->allocator = chosen;
    /* The program being compiled chooses the constants, so it must not know how they hash. */
    recorder->seed = recorder->groups.seed = spk_hash_word(1, (uintptr_t)recorder);
    recorder->groups.stream = &recorder->draft.groups;
    spk_stream_init(&recorder->draft.groups, &chosen);
    spk_packer_init(&recorder->packer, &chosen);
    if (!spk_index_init(&recorder->dictionary_index, &chosen, SPK_NO_WINDOW) ||
        !spk_index_init(&recorder->call_index, &chosen, SPK_SHARING_WINDOW) ||
        !spk_index_init(&recorder->flags_index, &chosen, SPK_NO_WINDOW) ||
        !spk_index_init(&recorder->groups.index, &chosen, SPK_SHARING_WINDOW)) {
        spk_recorder_destroy(recorder);
        return NULL;
    }
    return recorder;
}

void spk_recorder_destroy(spk_recorder *recorder) {
    if (!recorder) {
        return;
    }
    spk_allocator allocator = recorder->allocator;
    SPK_RELEASE_ARRAY(&allocator, recorder->list_entries);
    SPK_RELEASE_ARRAY(&allocator, recorder->monitors);
    SPK_RELEASE_ARRAY(&allocator, recorder->nodes);
    SPK_RELEASE_ARRAY(&allocator, recorder->node_needs);
    SPK_RELEASE_ARRAY(&allocator, recorder->needed);
    SPK_RELEASE_ARRAY(&allocator, recorder->draft.sites);
    SPK_RELEASE_ARRAY(&allocator, recorder->draft.calls);
    SPK_RELEASE_ARRAY(&allocator, recorder->draft.dictionary);
    SPK_RELEASE_ARRAY(&allocator, recorder->draft.roots);
    SPK_RELEASE_ARRAY(&allocator, recorder->draft.flags);
    SPK_RELEASE_ARRAY(&allocator, recorder->groups.known);
    SPK_RELEASE_ARRAY(&allocator, recorder->groups.patch);
    SPK_RELEASE_ARRAY(&allocator, recorder->marks);
    SPK_RELEASE_ARRAY(&allocator, recorder->sort_keys);
    SPK_RELEASE_ARRAY(&allocator, recorder->numbers);
    spk_index_release(&recorder->dictionary_index, &allocator);
    spk_index_release(&recorder->call_index, &allocator);
    spk_index_release(&recorder->flags_index, &allocator);
    spk_index_release(&recorder->groups.index, &allocator);
    spk_stream_release(&recorder->draft.groups);
    spk_packer_release(&recorder->packer, &allocator);
    spk_release(&allocator, recorder, 1, sizeof *recorder);
}

void spk_recorder_reset(spk_recorder *recorder) {
    if (!recorder) {
        return;
    }
    cut_back(recorder, (spk_extent){0});
    spk_stream_reset(&recorder->draft.groups);
    spk_index_cut(&recorder->flags_index, 0);
    recorder->draft.flags.count = recorder->marks.count = 0;
    recorder->draft.code_size = recorder->draft.frame_size = 0;
    recorder->error.status = SPK_OK;
    recorder->error.message[0] = 0;
}

void spk_set_code_size(spk_recorder *recorder, uint32_t bytes) {
    if (spk_expect_unfinished(recorder, __func__)) {
        recorder->draft.code_size = bytes;
    }
}

void spk_set_frame_size(spk_recorder *recorder, uint32_t bytes) {
    if (spk_expect_unfinished(recorder, __func__)) {
        recorder->draft.frame_size = bytes;
    }
}

/* ---- Sites ---- */

static bool is_pc(int64_t pc) {
    return pc >= SPK_NO_PC && pc <= UINT32_MAX;
}

static void place_site(spk_draft_site *site, int64_t pc) {
    site->has_pc = pc != SPK_NO_PC;
    site->pc = (uint32_t)pc;
}

static bool expect_pc(spk_recorder *recorder, int64_t pc) {
    if (!is_pc(pc)) {
        spk_latch(recorder, SPK_ERROR_MISUSE, "the pc %lld is outside 0 to 4294967295",
                  (long long)pc);
    }
    return is_pc(pc);
}

SPK_INLINE spk_site_handle open_site(spk_recorder *recorder, int64_t pc, uint32_t flags) {
    spk_extent before = current_extent(recorder);
    recorder->phase = SPK_IN_SITE;
    recorder->before_site = before;
    recorder->frame_count = recorder->extra = 0;
    recorder->nodes_named = 0;
    recorder->has_extra = false;
    recorder->nodes.count = 0;
    spk_draft_site *site = &recorder->draft.sites.items[recorder->draft.sites.count++];
    *site = (spk_draft_site){.flags = flags, .call = SPK_NO_CALL, .first_root = before.roots};
    place_site(site, pc);
    recorder->site = site;
    site->serial = ++recorder->serial;
    return spk_ticket(before.sites, site->serial);
}

static SPK_NOINLINE spk_site_handle begin_any_site(spk_recorder *recorder, int64_t pc,
                                                   uint32_t flags) {
    if (!spk_expect(recorder, SPK_BETWEEN_SITES, "spk_begin_site") || !expect_pc(recorder, pc)) {
        return 0;
    }
    size_t count = recorder->draft.sites.count;
    if (count == SPK_MAX_SITES) {
        spk_latch(recorder, SPK_ERROR_LIMIT, "the unit passes the limit of %u sites",
                  SPK_MAX_SITES);
        return 0;
    }
    if (!SPK_RESERVE(&recorder->allocator, recorder->draft.sites, count + 1)) {
        spk_latch_memory(recorder);
        return 0;
    }
    return open_site(recorder, pc, flags);
}

spk_site_handle spk_begin_site(spk_recorder *recorder, int64_t pc, uint32_t flags) {
    if (SPK_LIKELY(recorder && recorder->phase == SPK_BETWEEN_SITES && is_pc(pc) &&
                   recorder->draft.sites.count < recorder->draft.sites.capacity &&
                   recorder->draft.sites.count < SPK_MAX_SITES)) {
        return open_site(recorder, pc, flags);
    }
    return begin_any_site(recorder, pc, flags);
}

void spk_end_site(spk_recorder *recorder) {
    if (!spk_expect(recorder, SPK_IN_SITE, __func__) || !spk_close_list(recorder)) {
        return;
    }
    spk_draft_site *site = recorder->site;
    site->root_count = (uint32_t)recorder->draft.roots.count - site->first_root;
    site->has_map |= site->root_count != 0;
    if (SPK_UNLIKELY(recorder->nodes_named | recorder->nodes.count | recorder->extra)) {
        site->annex = spk_close_annex(recorder);
    }
    if (recorder->phase == SPK_IN_SITE) {
        recorder->phase = SPK_BETWEEN_SITES;
    }
}

void spk_set_pc(spk_recorder *recorder, spk_site_handle site, int64_t pc) {
    if (!spk_expect_unfinished(recorder, __func__) || !expect_pc(recorder, pc)) {
        return;
    }
    uint32_t place = spk_ticket_place(site);
    spk_draft_site *sites = recorder->draft.sites.items;
    if (place < recorder->draft.sites.count && sites[place].serial == spk_ticket_serial(site)) {
        place_site(&sites[place], pc);
    } else {
        spk_latch(recorder, SPK_ERROR_MISUSE,
                  "the handle's site was abandoned, or is not of this unit");
    }
}
