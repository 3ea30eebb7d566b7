/* The second step of a run: makes the nodes, depth first, on a stack that is linked through them.
 *
 * An object has its value as soon as it is allocated, but it stays on the stack until its fields
 * are set. So whatever names an object sees it filled, unless the two are in a cycle.
 *
 * In a cycle, a node can need one that is started but has no value yet. It then leaves the stack
 * and waits on that node's list. Nobody waits for an object's fields, so nodes that still wait when
 * the stack is empty need a cycle through no field. Each slot is done once: the time is linear. */
#include "deopt/node_rules.h"
#include "deopt/state.h"

typedef struct build_stack {
    uint32_t top;
    uint32_t waiting; /* how many started nodes are off the stack */
} build_stack;

static void build_link(spk_deopt *deopt, uint32_t *list, uint32_t index) {
    deopt->nodes.items[index].next = *list;
    *list = index;
}

static uint32_t build_unlink(spk_deopt *deopt, uint32_t *list) {
    uint32_t index = *list;
    *list = deopt->nodes.items[index].next;
    return index;
}

/* Makes `index` the next to get its value: starts it, or lets the top node wait for it. */
static void build_demand(spk_deopt *deopt, build_stack *stack, uint32_t index) {
    spki_node_work *node = &deopt->nodes.items[index];
    if (node->stage == SPKI_STAGE_REACHED) {
        node->stage = SPKI_STAGE_STARTED;
        build_link(deopt, &stack->top, index);
    } else {
        build_link(deopt, &node->first_waiter, build_unlink(deopt, &stack->top));
        stack->waiting++;
    }
}

static void build_wake_waiters(spk_deopt *deopt, build_stack *stack, spki_node_work *node) {
    node->stage = SPKI_STAGE_MADE;
    while (node->first_waiter != SPK_NO_NODE) {
        build_link(deopt, &stack->top, build_unlink(deopt, &node->first_waiter));
        stack->waiting--;
    }
}

static bool build_slot_is_ready(const spk_deopt *deopt, const spk_datum *slot) {
    return slot->form != SPKI_SLOT_NODE || deopt->nodes.items[slot->bits].stage == SPKI_STAGE_MADE;
}

static SPKI_COLD spk_status build_slot(spk_deopt *deopt, spk_datum *slot) {
    if (slot->form == SPKI_SLOT_NODE) {
        *slot = deopt->nodes.items[slot->bits].value;
    }
    unsigned callback = slot->form == SPKI_SLOT_MARKER ? SPK_CALLBACK_MARKER : SPK_CALLBACK_LITERAL;
    return slot->form > SPK_DATUM_HANDLE ? spki_host_ask(deopt, callback, slot, slot) : SPK_OK;
}

static spk_status build_pieces(spk_deopt *deopt, spki_node_work *node) {
    spki_joined joined;
    joined.width = 0;
    for (size_t i = 0; i < node->slot_count; i++) {
        const spk_datum *piece = &deopt->slots.items[node->first_slot + i];
        spk_status status = spki_add_piece(&joined, &deopt->machine, piece, deopt->error);
        if (status != SPK_OK) {
            return status;
        }
    }
    spk_datum whole = spki_finish_pieces(&joined);
    return spki_deopt_keep(deopt, &whole, &node->value);
}

/* All the node's slots are done. */
static spk_status build_finish_node(spk_deopt *deopt, spki_node_work *node) {
    const spk_datum *args = &deopt->slots.items[node->first_slot];
    if (node->op == SPK_OP_PIECES) {
        return build_pieces(deopt, node);
    }
    if (node->op == SPK_OP_SELECT || node->op == SPK_OP_TYPED_PIECES) {
        node->value = *args;
    }
    return node->op > SPK_OP_KEYED_OBJECT
               ? spki_host_ask(deopt, SPK_CALLBACK_REPLAY, args, &node->value)
               : SPK_OK;
}

/* Takes the top node one slot further. */
static spk_status build_step(spk_deopt *deopt, build_stack *stack) {
    deopt->current_node = stack->top;
    spki_node_work *node = &deopt->nodes.items[stack->top];
    if (node->slots_done == node->slot_count) {
        build_unlink(deopt, &stack->top);
        build_wake_waiters(deopt, stack, node);
        return build_finish_node(deopt, node);
    }
    spk_datum *slot = &deopt->slots.items[node->first_slot + node->slots_done];
    if (!build_slot_is_ready(deopt, slot)) {
        build_demand(deopt, stack, (uint32_t)slot->bits);
        return SPK_OK;
    }
    spk_status status = build_slot(deopt, slot);
    if (status != SPK_OK) {
        return status;
    }
    if (node->op == SPK_OP_SELECT && !node->arm_chosen) {
        return spki_deopt_fetch_late_arm(deopt, stack->top);
    }
    uint32_t done = node->slots_done++;
    if (!spki_is_object(node->op)) {
        return SPK_OK;
    }
    if (done > 0) {
        return spki_host_set_field(deopt, node, done);
    }
    build_wake_waiters(deopt, stack, node);
    return spki_host_ask(deopt, SPK_CALLBACK_ALLOCATE, slot, &node->value);
}

static spk_status build_node(spk_deopt *deopt, uint32_t index) {
    build_stack stack = {SPK_NO_NODE, 0};
    build_demand(deopt, &stack, index);
    while (stack.top != SPK_NO_NODE) {
        spk_status status = build_step(deopt, &stack);
        if (status != SPK_OK) {
            return status;
        }
    }
    if (stack.waiting > 0) {
        deopt->current_node = index;
        return spki_fail_node_cycle(index, deopt->error);
    }
    deopt->current_node = SPK_NO_NODE;
    return SPK_OK;
}

/* By index, since fetching a late arm may move the slots. */
static SPKI_COLD SPKI_NOINLINE spk_status build_site_slot(spk_deopt *deopt, size_t index) {
    spk_status status = SPK_OK;
    if (!build_slot_is_ready(deopt, &deopt->slots.items[index])) {
        status = build_node(deopt, (uint32_t)deopt->slots.items[index].bits);
    }
    return status == SPK_OK ? build_slot(deopt, &deopt->slots.items[index]) : status;
}

/* Most slots that need building are literals. */
SPKI_INLINE spk_status build_usual_site_slot(spk_deopt *deopt, size_t index) {
    const spk_host *host = &deopt->host;
    spk_datum *slot = &deopt->slots.items[index];
    if (!SPKI_FOR_SPEED || slot->form != SPKI_SLOT_LITERAL || !host->literal ||
        deopt->handles.count == deopt->handles.capacity) {
        return build_site_slot(deopt, index);
    }
    spk_datum answer = {.form = SPK_DATUM_BITS, .type = slot->type, .width = slot->width};
    return host->literal(host->context, slot->type, (uint32_t)slot->bits, &answer)
               ? spki_host_accept(deopt, &answer, slot)
               : spki_host_failed(deopt, SPK_CALLBACK_LITERAL, true, (uint32_t)slot->bits);
}

spk_status spki_deopt_make_values(spk_deopt *deopt) {
    spk_status status = spki_deopt_fetch_site(deopt);
    if (status != SPK_OK) {
        return status;
    }
    deopt->current_node = SPK_NO_NODE;
    for (uint32_t link = deopt->first_unbuilt; link != 0 && status == SPK_OK;) {
        size_t index = link - 1;
        link = deopt->slots.items[index].reserved;
        status = build_usual_site_slot(deopt, index);
    }
    return status;
}
