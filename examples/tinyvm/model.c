/* Moves values between slots and registers, and keeps the model true to the code. */
#include "jit.h"

static void note_escape(jit *j, const slot *escaped) {
    if (escaped->kind == SLOT_REMOVED) {
        j->escaping |= (uint64_t)1 << escaped->object;
    }
}

void box_int32(jit *j, reg r) {
    x86(j->a, X86_LOAD_SIGNED_32, r, in(r));
    x86(j->a, X86_ADD, r, in(r));
    x86_on(j->a, X86_INCREMENT, in(r));
}

void load_tagged(jit *j, reg r, int slot) {
    const struct slot *loaded = &j->model.slots[slot];
    note_escape(j, loaded);
    if (loaded->kind == SLOT_CONSTANT) {
        x86_set(j->a, r, loaded->constant);
        return;
    }
    x86(j->a, X86_LOAD, r, home_of(slot));
    if (loaded->kind == SLOT_INT32) {
        box_int32(j, r);
    }
}

void store_slot(jit *j, int slot, slot_kind kind, reg r) {
    x86(j->a, X86_STORE, r, home_of(slot));
    j->model.slots[slot] = (struct slot){.kind = kind};
}

void copy_slot(jit *j, int to, int from) {
    slot copied = j->model.slots[from];
    if (copied.kind == SLOT_INT32 || copied.kind == SLOT_TAGGED) {
        x86(j->a, X86_LOAD, RAX, home_of(from));
        x86(j->a, X86_STORE, RAX, home_of(to));
    }
    j->model.slots[to] = copied;
}

void push_slot(jit *j, slot_kind kind, reg r) {
    store_slot(j, j->model.top++, kind, r);
}

void pop_to(jit *j, int top) {
    while (j->model.top > top) {
        j->model.slots[--j->model.top].kind = SLOT_UNUSED;
    }
}

/* ---- Joins ---- */

static void mark_live(const jit *j, bool live[SLOT_COUNT], int first, int count) {
    for (int i = first; i < first + count; i++) {
        bool known = live[i];
        live[i] = true;
        if (!known && j->model.slots[i].kind == SLOT_REMOVED) {
            const removed_object *removed = &j->objects[j->model.slots[i].object];
            mark_live(j, live, removed->first_field, removed->type->field_count);
        }
    }
}

/* Boxes every live value. After that, two paths can differ only in their removed objects. */
static void generalize(jit *j) {
    bool live[SLOT_COUNT] = {false};
    mark_live(j, live, 0, j->model.top);
    mark_live(j, live, FIRST_MONITOR_SLOT, j->model.monitor_count);
    for (int i = 0; i < SLOT_COUNT; i++) {
        slot_kind kind = j->model.slots[i].kind;
        if (!live[i]) {
            j->model.slots[i].kind = SLOT_UNUSED;
        } else if (kind == SLOT_CONSTANT || kind == SLOT_INT32) {
            load_tagged(j, RAX, i);
            store_slot(j, i, SLOT_TAGGED, RAX);
        }
    }
}

void prepare_for_join(jit *j, join *target) {
    generalize(j);
    if (!target->model) {
        target->model = allocate_or_exit(1, sizeof(model));
        *target->model = j->model;
    }
    for (int i = 0; i < SLOT_COUNT; i++) {
        const slot *ours = &j->model.slots[i];
        const slot *theirs = &target->model->slots[i];
        if (ours->kind != theirs->kind || ours->object != theirs->object) {
            note_escape(j, ours);
            note_escape(j, theirs);
        }
    }
}

void jump_to_join(jit *j, join *target) {
    prepare_for_join(j, target);
    x86_jump(j->a, ALWAYS, &target->label);
}
