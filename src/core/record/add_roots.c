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

static SPKI_NOINLINE void add_any_root(spk_recorder *recorder, spk_value place) {
    if (!spki_expect(recorder, SPKI_IN_SITE, "spk_add_root")) {
        return;
    }
    if (spki_is_place(place)) {
        list_root(recorder, place);
    } else {
        spki_latch(recorder, SPK_ERROR_MISUSE, "a root must be a place: reg, stack or mem");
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
        add_any_root(recorder, place);
    }
}

static void add_pair(spk_recorder *recorder, spk_root_kind kind, spk_value place, spk_value other) {
    const char *fault = spki_check_pair(kind, place, other);
    if (fault) {
        spki_latch(recorder, SPK_ERROR_MISUSE, "%s", fault);
    } else {
        list_root(recorder, spki_pair_entry(kind, place, other));
    }
}

void spk_add_derived_root(spk_recorder *recorder, spk_value place, spk_value base) {
    if (spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        add_pair(recorder, SPK_ROOT_DERIVED, place, base);
    }
}

void spk_add_saved_register(spk_recorder *recorder, spk_value place, spk_value reg) {
    if (spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        add_pair(recorder, SPK_ROOT_SAVED, place, reg);
    }
}

static SPKI_NOINLINE void add_root_of_any_kind(spk_recorder *recorder, const spk_root *root) {
    if (root->kind == SPK_ROOT_PLAIN) {
        add_any_root(recorder, root->place);
    } else if (root->kind == SPK_ROOT_DERIVED || root->kind == SPK_ROOT_SAVED) {
        add_pair(recorder, root->kind, root->place, root->other);
    } else {
        spki_latch(recorder, SPK_ERROR_MISUSE, "a root is of no known kind");
    }
}

void spk_add_roots(spk_recorder *recorder, const spk_root *roots, size_t count) {
    if (!spki_expect(recorder, SPKI_IN_SITE, __func__)) {
        return;
    }
    recorder->site->has_map = true;
    for (size_t i = 0; i < count; i++) {
        if (SPKI_UNLIKELY(roots[i].kind != SPK_ROOT_PLAIN ||
                          !add_recent_root(recorder, roots[i].place))) {
            add_root_of_any_kind(recorder, &roots[i]);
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
