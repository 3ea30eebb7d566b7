/* A site's roots. They are only listed here; the packer makes sets of them. */
#include "record/state.h"

static SPKI_NOINLINE bool grow_roots(spk_recorder *recorder) {
    spki_draft *draft = &recorder->draft;
    if (draft->roots.count >= (size_t)1 << 31) {
        spki_latch(recorder, SPK_ERROR_LIMIT, "the unit passes the limit of 2^31 roots in all");
    } else if (!SPKI_RESERVE(&recorder->allocator, draft->roots, draft->roots.count + 1)) {
        spki_latch_memory(recorder);
    }
    return recorder->phase == SPKI_IN_SITE;
}

static void list_root(spk_recorder *recorder, spk_value entry) {
    spki_draft *draft = &recorder->draft;
    uint32_t index = spki_index_of(recorder, entry);
    if (SPKI_LIKELY(draft->roots.count < draft->roots.capacity) || grow_roots(recorder)) {
        draft->roots.items[draft->roots.count++] = index;
    }
}

void spk_add_map(spk_recorder *recorder) {
    if (spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        recorder->site->has_map = true;
    }
}

/* `function` is the public one that was called. */
static SPKI_NOINLINE void add_any_root(spk_recorder *recorder, const spk_root *root,
                                       const char *function) {
    if (!spki_expect(recorder, SPKI_IN_SITE, function)) {
        return;
    }
    bool is_plain = root->kind == SPK_ROOT_PLAIN;
    /* The rest of a plain root is checked when it enters the dictionary. */
    const char *fault = is_plain && spki_is_place(root->place)
                            ? NULL
                            : spki_check_root(root->kind, root->place, root->other);
    if (fault) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else {
        list_root(recorder,
                  is_plain ? root->place : spki_pair_entry(root->kind, root->place, root->other));
    }
}

/* False if it takes more than the cache of recent values. */
SPKI_INLINE bool add_recent_root(spk_recorder *recorder, spk_value place) {
    spki_draft *draft = &recorder->draft;
    const spki_recent_value *recent = spki_recent_slot(recorder, place);
    if (!spki_is_recent(recent, place) || !recent->is_place ||
        draft->roots.count == draft->roots.capacity) {
        return false;
    }
    draft->roots.items[draft->roots.count++] = recent->index;
    return true;
}

void spk_add_root(spk_recorder *recorder, spk_value place) {
    if (SPKI_UNLIKELY(!recorder || recorder->phase != SPKI_IN_SITE ||
                      !add_recent_root(recorder, place))) {
        add_any_root(recorder, &(spk_root){.place = place}, __func__);
    }
}

void spk_add_derived_root(spk_recorder *recorder, spk_value place, spk_value base) {
    add_any_root(recorder, &(spk_root){place, base, SPK_ROOT_DERIVED, 0}, __func__);
}

void spk_add_tagged_root(spk_recorder *recorder, spk_value place, spk_value tag) {
    add_any_root(recorder, &(spk_root){place, tag, SPK_ROOT_TAGGED, 0}, __func__);
}

void spk_add_saved_register(spk_recorder *recorder, spk_value place, spk_value reg) {
    add_any_root(recorder, &(spk_root){place, reg, SPK_ROOT_SAVED, 0}, __func__);
}

void spk_add_roots(spk_recorder *recorder, const spk_root *roots, size_t count) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        return;
    }
    recorder->site->has_map = true;
    for (size_t i = 0; i < count; i++) {
        if (SPKI_UNLIKELY(roots[i].kind != SPK_ROOT_PLAIN ||
                          !add_recent_root(recorder, roots[i].place))) {
            add_any_root(recorder, &roots[i], __func__);
        }
    }
}

static void add_slot_root(spk_recorder *recorder, uint8_t type, int32_t first_offset,
                          int32_t stride, uint64_t slot) {
    /* Past 2^32 slots any stride but 0 is out of range, and the product still fits. */
    int64_t offset = first_offset + (int64_t)SPKI_MIN(slot, UINT32_MAX) * stride;
    if (offset < INT32_MIN || offset > INT32_MAX) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "a stack root's offset does not fit 32 bits");
    } else {
        spk_add_root(recorder, spk_stack(type, (int32_t)offset));
    }
}

void spk_add_stack_roots(spk_recorder *recorder, uint8_t type, int32_t first_offset, int32_t stride,
                         const uint8_t *bitmap, size_t bit_count) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        return;
    }
    recorder->site->has_map = true;
    for (uint64_t first = 0; first < bit_count && recorder->phase == SPKI_IN_SITE; first += 8) {
        uint64_t set = bitmap[first / 8] & spki_mask((size_t)SPKI_MIN(bit_count - first, 8));
        for (; set; set &= set - 1) {
            add_slot_root(recorder, type, first_offset, stride, first + spki_lowest_bit(set));
        }
    }
}
