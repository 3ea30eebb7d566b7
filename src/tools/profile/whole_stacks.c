#include "profile/whole_stacks.h"

#include "base/error.h"
#include "profile/method_names.h"
#include "profile/sampled_chain.h"

#include <inttypes.h>

/* Few addresses make up nearly all frames, so each is expanded once and remembered. Past this many
 * all are forgotten, so that memory does not grow with the samples. */
enum { MAX_REMEMBERED = 1 << 17 };

typedef struct code_address {
    const spki_code_index *code;
    uint64_t address;
    bool is_return_address, has_time;
} code_address;

typedef struct expansion {
    code_address key;
    uint64_t from, until;
    spki_code_answer answer;
    bool is_compiled;
    uint32_t depth; /* for SPKI_CODE_FOUND */
    size_t start;   /* among the bytes of `chains` */
} expansion;

typedef struct sampled_frame {
    uint64_t address;
    size_t place; /* where its text starts in `places` */
    bool has_address, is_return_address;
    size_t expansion;
} sampled_frame;

typedef SPKI_ARRAY(uint32_t) frame_list;

typedef struct collector {
    spki_stack_set *set;
    const spki_stack_options *options;
    spki_perf_reader *reader;
    spki_stack_counts *counts;
    SPKI_ARRAY(expansion) expansions;
    spki_key_map by_address;          /* a key only proposes an expansion, whose own key decides */
    spki_pool chains;                 /* of frames' numbers, innermost first */
    frame_list stack;                 /* the same, for the sample at hand */
    SPKI_ARRAY(sampled_frame) frames; /* of the sample at hand, as perf gave them */
    spki_byte_builder places, name;
} collector;

static bool out_of_memory(const collector *work) {
    spki_fail_memory(&work->reader->error);
    return false;
}

static bool push_frame(collector *work, spk_bytes name, spki_frame_kind kind) {
    spki_named_frame frame = {name.size > 0 ? name : (spk_bytes){"[unknown]", strlen("[unknown]")},
                              work->options->with_kinds ? kind : SPKI_FRAME_OTHER};
    uint32_t number;
    return (spki_number_frame(work->set, frame, &number) &&
            SPKI_PUSH(work->set->allocator, work->stack, number)) ||
           out_of_memory(work);
}

/* ---- Compiled frames ---- */

static void put_line(spki_byte_builder *out, const spk_unit_info *info, spk_call call) {
    uint32_t line = spk_source_line(spk_find_source(info, call.method), call.position);
    if (line > 0) {
        char text[sizeof ":4294967295"];
        spki_put_bytes(out, text, (size_t)snprintf(text, sizeof text, ":%" PRIu32, line));
    }
}

static bool push_chain(collector *work, const spki_opened_unit *opened,
                       const spki_sampled_chain *chain) {
    size_t depth = chain->depth > 0 ? chain->depth : 1;
    for (size_t i = 0; i < depth; i++) {
        const spk_call *call = chain->depth > 0 ? &chain->calls[i] : NULL;
        bool is_outermost = i + 1 == depth;
        work->name.bytes.count = 0;
        spki_put_method_name(&work->name, opened, call, is_outermost,
                             work->options->placing.with_signatures);
        if (call && chain->has_position && work->options->with_lines) {
            put_line(&work->name, &opened->info, *call);
        }
        spki_frame_kind kind = is_outermost ? SPKI_FRAME_COMPILED : SPKI_FRAME_INLINED;
        if (work->name.failed || !push_frame(work, spki_built_bytes(&work->name),
                                             opened->info.is_stub ? SPKI_FRAME_OTHER : kind)) {
            return out_of_memory(work);
        }
    }
    return true;
}

static spk_site_match match_for(const collector *work, const code_address *key) {
    if (work->options->placing.takes_site_before) {
        return SPK_SITE_AT_OR_BEFORE;
    }
    return key->is_return_address ? SPK_SITE_AT_OR_AFTER : SPK_SITE_AFTER;
}

static bool expand(collector *work, const code_address *key, expansion *entry) {
    /* A call that never returns may be the last instruction of its code. */
    spki_code_finding found =
        spki_find_code(&key->code->history, key->address - key->is_return_address,
                       key->has_time ? &work->reader->sample.time : NULL);
    *entry = (expansion){*key, found.from, found.until, .answer = found.answer};
    if (found.answer != SPKI_CODE_FOUND) {
        return true;
    }
    spki_opened_unit opened;
    if (spki_open_archived_unit(key->code->archive, found.range->unit, &opened,
                                &work->reader->error) != SPK_OK) {
        return false;
    }
    entry->is_compiled = !opened.info.is_stub;
    spki_sampled_chain chain;
    spki_read_sampled_chain(&opened.unit, (uint32_t)(key->address - found.range->start),
                            match_for(work, key), &chain);
    size_t start = work->stack.count;
    if (!push_chain(work, &opened, &chain)) {
        return false;
    }
    spk_bytes frames = {work->stack.items + start, (work->stack.count - start) * sizeof(uint32_t)};
    entry->depth = (uint32_t)(work->stack.count - start);
    work->stack.count = start;
    uint32_t number;
    if (!spki_pool_intern(work->set->allocator, &work->chains, frames, &number)) {
        return out_of_memory(work);
    }
    entry->start = work->chains.ends.items[number] - frames.size;
    return true;
}

/* Gives the frame the place of its expansion, which may be stale or empty. */
static bool find_expansion(collector *work, sampled_frame *frame) {
    const spk_allocator *allocator = work->set->allocator;
    uint64_t key = frame->address * 2 + frame->is_return_address;
    if (!spki_key_map_find(&work->by_address, key, &frame->expansion)) {
        frame->expansion = work->expansions.count;
        if (!SPKI_PUSH(allocator, work->expansions, (expansion){0}) ||
            !spki_key_map_put(allocator, &work->by_address, key, frame->expansion)) {
            return out_of_memory(work);
        }
    }
    __builtin_prefetch(&work->expansions.items[frame->expansion]);
    return true;
}

static bool is_current(const expansion *entry, const code_address *key, uint64_t time) {
    return entry->key.address == key->address && entry->key.code == key->code &&
           entry->key.is_return_address == key->is_return_address &&
           entry->key.has_time == key->has_time && entry->from <= time && time < entry->until;
}

static bool push_expansion(collector *work, const expansion *entry) {
    size_t count = work->stack.count + entry->depth;
    if (!SPKI_RESERVE(work->set->allocator, work->stack, count)) {
        return out_of_memory(work);
    }
    memcpy(work->stack.items + work->stack.count, work->chains.bytes.items + entry->start,
           entry->depth * sizeof(uint32_t));
    work->stack.count = count;
    return true;
}

/* ---- Samples ---- */

static const spki_code_index *code_of(const spki_stack_options *options, uint64_t process) {
    for (size_t i = 0; i < options->process_count; i++) {
        if (options->processes[i].process == 0 || options->processes[i].process == process) {
            return &options->processes[i].code;
        }
    }
    return NULL;
}

static void count_depth(spki_stack_counts *counts, uint64_t depth) {
    if (depth > counts->deepest_chain) {
        counts->deepest_chain = depth;
        counts->with_deepest_chain = 0;
    }
    counts->with_deepest_chain += depth == counts->deepest_chain;
}

static bool read_frames(collector *work, bool has_code) {
    work->frames.count = work->places.bytes.count = 0;
    bool is_return_address = false;
    for (spki_perf_frame frame; spki_perf_next_frame(work->reader, &frame);) {
        sampled_frame kept = {frame.address, work->places.bytes.count,
                              has_code && spki_has_address(&frame, &work->counts->frames),
                              is_return_address, 0};
        spki_put_bytes(&work->places, frame.place, strlen(frame.place) + 1);
        if (work->places.failed || !SPKI_PUSH(work->set->allocator, work->frames, kept)) {
            return out_of_memory(work);
        }
        /* The first address below the kernel's frames is where the program was interrupted. */
        is_return_address |= frame.address <= INT64_MAX;
    }
    count_depth(work->counts, work->frames.count);
    return work->reader->error.status == SPK_OK;
}

/* Most of the time goes on waiting for memory. With one loop for each step, the waits of a sample's
 * frames overlap. */
static bool find_expansions(collector *work) {
    if (work->expansions.count >= MAX_REMEMBERED) {
        work->expansions.count = 0;
        spki_key_map_release(work->set->allocator, &work->by_address);
    }
    sampled_frame *frames = work->frames.items;
    for (size_t i = 0; i < work->frames.count; i++) {
        if (frames[i].has_address && !find_expansion(work, &frames[i])) {
            return false;
        }
    }
    for (size_t i = 0; i < work->frames.count && work->chains.bytes.items; i++) {
        if (frames[i].has_address) {
            __builtin_prefetch(work->chains.bytes.items +
                               work->expansions.items[frames[i].expansion].start);
        }
    }
    return true;
}

static bool push_frames(collector *work) {
    const spki_perf_heading *sample = &work->reader->sample;
    code_address key = {.code = code_of(work->options, sample->process),
                        .has_time = sample->has_time && !work->options->placing.ignores_times};
    bool is_fine = read_frames(work, key.code != NULL) && find_expansions(work);
    bool has_compiled_frame = false;
    for (size_t i = 0; is_fine && i < work->frames.count; i++) {
        const sampled_frame *frame = &work->frames.items[i];
        expansion unknown = {.answer = SPKI_CODE_UNKNOWN};
        expansion *entry =
            frame->has_address ? &work->expansions.items[frame->expansion] : &unknown;
        key.address = frame->address;
        key.is_return_address = frame->is_return_address;
        if (key.code && frame->has_address && !is_current(entry, &key, sample->time) &&
            !expand(work, &key, entry)) {
            return false;
        }
        const char *place = (const char *)work->places.bytes.items + frame->place;
        is_fine = entry->answer == SPKI_CODE_FOUND
                      ? push_expansion(work, entry)
                      : push_frame(work, spki_parse_perf_place(place).symbol, SPKI_FRAME_OTHER);
        work->counts->frames.answers[entry->answer]++;
        has_compiled_frame |= entry->is_compiled;
    }
    work->counts->with_compiled_frames += has_compiled_frame;
    return is_fine;
}

static bool refuse(const collector *work, spk_status status, const char *cause) {
    spki_fail_at(&work->reader->error, status, work->reader->sample_line, "%s", cause);
    return false;
}

static bool add_sample(collector *work) {
    const spki_perf_heading *sample = &work->reader->sample;
    uint64_t weight = work->options->weighs_by_period ? sample->period : 1;
    if (work->options->weighs_by_period && !sample->has_period) {
        return refuse(work, SPK_ERROR_BAD_INPUT,
                      "the sample has no period to weigh it by; run 'perf script -F +period'");
    }
    if (weight > UINT64_MAX - work->set->total) {
        return refuse(work, SPK_ERROR_LIMIT, "the periods add up to more than 2^64 - 1");
    }
    frame_list *stack = &work->stack;
    stack->count = 0;
    if (!push_frames(work) ||
        (stack->count == 0 && !push_frame(work, (spk_bytes){0}, SPKI_FRAME_OTHER)) ||
        (work->options->by_thread && !push_frame(work, sample->thread_name, SPKI_FRAME_OTHER))) {
        return false;
    }
    for (size_t low = 0, high = stack->count - 1; low < high; low++, high--) {
        uint32_t inner = stack->items[low];
        stack->items[low] = stack->items[high];
        stack->items[high] = inner;
    }
    return spki_add_stack(work->set, (spki_weighted_stack){stack->items, stack->count, weight}) ||
           out_of_memory(work);
}

spk_status spki_collect_stacks(spki_stack_set *set, const spki_stack_options *options,
                               spki_perf_reader *reader, spki_perf_choice *choice,
                               spki_stack_counts *counts) {
    const spk_allocator *allocator = set->allocator;
    collector work = {.set = set,
                      .options = options,
                      .reader = reader,
                      .counts = counts,
                      .places.allocator = allocator,
                      .name.allocator = allocator};
    while (spki_perf_next_chosen(reader, choice) && add_sample(&work)) {
    }
    if (reader->error.status == SPK_OK && !spki_sort_stacks(set)) {
        out_of_memory(&work);
    }
    SPKI_RELEASE_ARRAY(allocator, work.expansions);
    spki_key_map_release(allocator, &work.by_address);
    spki_pool_release(allocator, &work.chains);
    SPKI_RELEASE_ARRAY(allocator, work.stack);
    SPKI_RELEASE_ARRAY(allocator, work.frames);
    spki_byte_builder_release(&work.places);
    spki_byte_builder_release(&work.name);
    return reader->error.status;
}
