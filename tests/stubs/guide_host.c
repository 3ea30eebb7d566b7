/* What the guide to walking leaves to the VM. `inner` deoptimizes, and the interpreter collects. */
#include "compiled.h"

#include <scopepack/recorder.h>
#include <stdlib.h>

typedef struct thread {
    struct exit_record *last_exit;
    uintptr_t stack_end;
    spk_walker *walker;
} thread;

spk_status install(spk_code_map *map, uint32_t method, const void *code, uint32_t size, void *blob,
                   uint32_t blob_size);
spk_walker *make_walker(spk_code_map *map, void *thread);
spk_status move_stack_roots(thread *self, void *heap, spk_error *error);
void on_deoptimize(spk_stub_frame *saved);

enum { MOVED_BY = 1000, INTERPRETED = 7, SLOT_OFFSET = -16 };

_Thread_local thread *current;

void runtime(spk_stub_frame *frame) {
    on_deoptimize(frame);
}

uint64_t interpret_rest(const spk_walk_frame *frame) {
    (void)frame;
    return move_stack_roots(current, NULL, NULL) == SPK_OK ? INTERPRETED : 0;
}

void move_object(void *heap, void *root, uint8_t type) {
    (void)heap, (void)type;
    *(uintptr_t *)root += MOVED_BY;
}

bool is_in_vm(uintptr_t address) {
    return address < labels[OUTER].start || address > labels[INNER].end;
}

uint64_t do_the_work(thread *self, uint64_t argument) {
    (void)self, (void)argument;
    abort();
}

void remember(uintptr_t sp, uintptr_t true_address) {
    (void)sp, (void)true_address;
    abort();
}

static bool install_function(spk_code_map *map, uint32_t function) {
    static unsigned char blobs[FUNCTION_COUNT][128];
    const function_labels *at = &labels[function];
    spk_recorder *recorder = spk_recorder_create(NULL);
    spk_add_unit_saved_register(recorder, SAVED_OFFSET, HELD_REGISTER);
    spk_begin_site(recorder, (int64_t)(at->after_call - at->start), 0);
    spk_add_map(recorder);
    if (function == OUTER) {
        spk_add_root(recorder, spk_reg(SPK_REF, HELD_REGISTER));
        spk_add_root(recorder, spk_stack(SPK_REF, SLOT_OFFSET));
    }
    spk_end_site(recorder);
    size_t size;
    bool is_recorded = spk_finish(recorder, &size) == SPK_OK &&
                       spk_copy_blob(recorder, blobs[function], sizeof blobs[0]) == SPK_OK;
    spk_recorder_destroy(recorder);
    const void *code = (const void *)at->start; /* NOLINT(performance-no-int-to-ptr) */
    return is_recorded && install(map, function, code, (uint32_t)(at->end - at->start),
                                  blobs[function], (uint32_t)size) == SPK_OK;
}

int main(void) {
    static thread self;
    spk_code_map *map = spk_code_map_create(NULL);
    for (uint32_t function = 0; function < FUNCTION_COUNT; function++) {
        if (!install_function(map, function)) {
            return 1;
        }
    }
    self = (thread){NULL, (uintptr_t)__builtin_frame_address(0) + 256, make_walker(map, &self)};
    current = &self;
    printf("%u\n", (unsigned)outer(5));
    return 0;
}
