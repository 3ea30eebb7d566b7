#include "record/groups.h"

enum {
    /* A patch is slower to read, so it is kept for the long frames where it pays well. */
    LEAST_BYTES_TO_PATCH = 10,
    LEAST_BYTES_SAVED = 4,
    GROUPS_SEARCHED_FOR_A_BASE = 32
};

static uint32_t hash_group(const spki_groups *groups, const spki_group *group) {
    const uint8_t *bytes = groups->stream->bytes + group->start;
    uint64_t state = groups->seed;
    size_t size = group->size;
    for (; size > 8; size -= 8, bytes += 8) {
        state = spki_hash_word(state, spki_load_le64(bytes));
    }
    return spki_hash_end(spki_hash_word(state, spki_group_word(bytes, size)), group->shape);
}

static bool is_same_group(const spki_groups *groups, const spki_group *a, const spki_group *b) {
    const uint8_t *bytes = groups->stream->bytes;
    return a->size == b->size && memcmp(bytes + a->start, bytes + b->start, a->size) == 0;
}

/* False if the stream has failed. */
static bool finish_group(spk_stream *stream, spki_group *group) {
    group->size = (uint32_t)(spki_finish_group(stream) - group->start);
    return stream->status == SPK_OK;
}

/* ---- Patches ---- */

/* Writes the last group anew: as a patch to `base`, or whole if that is 0. */
static void rewrite_list(spki_groups *groups, spki_group *group, const spki_draft_list *list,
                         uint32_t base) {
    spk_stream *stream = groups->stream;
    spki_roll_back(stream, group->start);
    if (!base) {
        spki_write_list(stream, list);
    } else if (SPKI_RESERVE(&stream->allocator, groups->patch, list->count)) {
        spki_write_patch(stream, list, base, groups->patch.items);
    } else {
        stream->status = SPK_ERROR_MEMORY;
    }
    finish_group(stream, group);
    group->base = base;
}

/* The base that the method's latest list used, or was. */
static uint32_t choose_base(const spki_groups *groups, const spki_group *group) {
    size_t count = groups->known.count;
    for (size_t i = count; i > 0 && count - i < GROUPS_SEARCHED_FOR_A_BASE; i--) {
        const spki_group *known = &groups->known.items[i - 1];
        if (known->shape == group->shape && known->method == group->method) {
            return known->base ? known->base : known->start + 1;
        }
    }
    return 0;
}

/* Leaves a new list in its smaller form. */
static SPKI_NOINLINE void try_patch(spki_groups *groups, spki_group *group,
                                    const spki_draft_list *list, uint32_t whole_size) {
    uint32_t base = choose_base(groups, group);
    if (base != group->base) {
        rewrite_list(groups, group, list, base);
    }
    if (base && group->size + LEAST_BYTES_SAVED > whole_size) {
        rewrite_list(groups, group, list, 0);
    }
}

/* ---- Sharing ---- */

/* `list` is null for a group that is not one. A list is hashed in its whole form, and rewritten
 * in a candidate's form to be compared with it. */
static uint32_t share(spki_groups *groups, spki_group group, const spki_draft_list *list) {
    spk_stream *stream = groups->stream;
    if (!finish_group(stream, &group)) {
        return 0;
    }
    uint32_t hash = hash_group(groups, &group);
    uint32_t whole_size = group.size;
    uint32_t candidate = spki_first_candidate(&groups->index, hash);
    for (unsigned tried = 0; candidate > groups->index.forgotten && tried < SPKI_MOST_CANDIDATES;
         tried++) {
        const spki_group *known = &groups->known.items[candidate - 1];
        if (groups->index.links.items[candidate - 1].hash == hash && known->shape == group.shape) {
            if (list && SPKI_UNLIKELY(known->base != group.base)) {
                rewrite_list(groups, &group, list, known->base);
            }
            if (is_same_group(groups, known, &group)) {
                spki_roll_back(stream, group.start);
                return known->start + 1;
            }
        }
        candidate = spki_next_candidate(&groups->index, candidate);
    }
    if (list && whole_size >= LEAST_BYTES_TO_PATCH) {
        try_patch(groups, &group, list, whole_size);
    } else if (list && SPKI_UNLIKELY(group.base)) {
        rewrite_list(groups, &group, list, 0);
    }
    return spki_keep_group(groups, group, hash);
}

uint32_t spki_share_group(spki_groups *groups, size_t start, uint32_t shape) {
    return share(groups, (spki_group){.start = (uint32_t)start, .shape = shape}, NULL);
}

uint32_t spki_share_long_list(spki_groups *groups, const spki_draft_list *list, uint32_t method) {
    uint32_t start = (uint32_t)spki_start_group(groups->stream);
    spki_write_list(groups->stream, list);
    return share(groups, (spki_group){start, 0, list->local_count, 0, method}, list);
}

void spki_cut_groups(spki_groups *groups, size_t count) {
    if (count < groups->known.count) {
        spki_roll_back(groups->stream, groups->known.items[count].start);
    }
    groups->known.count = count;
    spki_index_cut(&groups->index, count);
}
