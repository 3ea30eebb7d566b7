/* Random legal graphs of nodes, against a plain recursive reading of what they mean. */
#include "fixture.h"

#include <string.h>

TestSuite(random_graphs, .init = set_up, .fini = tear_down);

enum { NODES = 9, ARGS = 3, ROOTS = 2, GRAPHS = 3000, LEAF = -1, LEAF_VALUE = 100 };

/* A select's first arg is unused: its selector follows from `chosen`. */
typedef struct model_node {
    uint8_t op;
    int args[ARGS];
    int chosen; /* a select's arg */
} model_node;

static model_node graph[NODES];
static int replays[NODES];
static int unfilled_in_cycles;

static spk_value value_for(int arg) {
    return arg == LEAF ? INT(LEAF_VALUE) : REF((uint32_t)arg);
}

static void mark_reachable(int from, bool reached[NODES]) { /* NOLINT(misc-no-recursion) */
    if (from == LEAF || reached[from]) {
        return;
    }
    reached[from] = true;
    for (int i = 0; i < ARGS; i++) {
        if (graph[from].op != SPK_OP_SELECT || i == graph[from].chosen) {
            mark_reachable(graph[from].args[i], reached);
        }
    }
}

static int through_selects(int node) {
    while (node != LEAF && graph[node].op == SPK_OP_SELECT) {
        node = graph[node].args[graph[node].chosen];
    }
    return node;
}

/* As a host op sees it: an object counts as its tag, which is its node's number. */
static uint64_t evaluate(int node) { /* NOLINT(misc-no-recursion) */
    node = through_selects(node);
    if (node == LEAF || graph[node].op == SPK_OP_OBJECT) {
        return node == LEAF ? LEAF_VALUE : (uint64_t)node;
    }
    uint64_t sum = 0;
    for (int i = 0; i < ARGS; i++) {
        sum += evaluate(graph[node].args[i]);
    }
    return sum;
}

static bool field_is(field actual, int node) {
    int target = through_selects(node);
    bool is_object = target != LEAF && graph[target].op == SPK_OP_OBJECT;
    return is_object == (actual.form == SPK_DATUM_HANDLE) &&
           (is_object ? vm.objects[actual.bits].tag : actual.bits) == evaluate(node);
}

static void check_replay(uint32_t tag, const spk_datum *args, size_t count) {
    (void)args, (void)count;
    bool reached[NODES] = {false};
    replays[tag]++;
    mark_reachable((int)tag, reached);
    for (int i = 0; i < vm.object_count; i++) {
        const object *built = &vm.objects[i];
        if (reached[built->tag] && built->fields_set < built->field_count) {
            bool reached_back[NODES] = {false};
            mark_reachable((int)built->tag, reached_back);
            cr_assert(reached_back[tag], "a host op saw an unfilled object outside a cycle");
            unfilled_in_cycles++;
        }
    }
}

/* Only a field may name a node that is not lower in a random order. */
static void make_graph(uint64_t *random) {
    static const uint8_t ops[] = {SPK_OP_OBJECT, SPK_OP_SELECT, SPK_FIRST_HOST_OP};
    int by_rank[NODES] = {0};
    for (int i = 1; i < NODES; i++) {
        uint32_t other = random_below(random, (uint32_t)i + 1);
        by_rank[i] = by_rank[other];
        by_rank[other] = i;
    }
    for (uint32_t rank = 0; rank < NODES; rank++) {
        model_node *node = &graph[by_rank[rank]];
        node->op = ops[random_below(random, 3)];
        node->chosen = 1 + (int)random_below(random, 2);
        for (int i = 0; i < ARGS; i++) {
            uint32_t choices = node->op == SPK_OP_OBJECT && i > 0 ? NODES : rank;
            bool leaf = choices == 0 || random_below(random, 3) == 0;
            node->args[i] = leaf ? LEAF : by_rank[random_below(random, choices)];
        }
    }
}

/* Each select has a node after all others, which computes its selector late. */
static void record_graph(uint64_t *random) {
    FRAME(REF(0), REF(1));
    for (uint32_t i = 0; i < NODES; i++) {
        const model_node *node = &graph[i];
        spk_value selector = random_below(random, 2) ? INT(node->chosen - 2) : REF(NODES + i);
        NODE(node->op, i, node->op == SPK_OP_SELECT ? selector : value_for(node->args[0]),
             value_for(node->args[1]), value_for(node->args[2]));
    }
    for (uint32_t i = 0; i < NODES; i++) {
        PIECES(INT(graph[i].chosen - 2));
    }
}

static bool result_fits_graph(const spk_datum *locals) {
    bool reached[NODES] = {false};
    int made[NODES];
    bool fits = true;
    memcpy(made, replays, sizeof made);
    for (int i = 0; i < ROOTS; i++) {
        mark_reachable(i, reached);
        bool handle = locals[i].form == SPK_DATUM_HANDLE;
        uint64_t bits = handle ? (uint64_t)number_of(&locals[i]) : locals[i].bits;
        fits &= field_is((field){locals[i].form, bits}, i);
    }
    for (int i = 0; i < vm.object_count; i++) {
        const object *built = &vm.objects[i];
        const int *args = graph[built->tag].args;
        made[built->tag]++;
        fits &= built->fields_set == 2 && field_is(built->object_class, args[0]) &&
                field_is(built->fields[0], args[1]) && field_is(built->fields[1], args[2]);
    }
    for (int i = 0; i < NODES; i++) {
        fits &= made[i] == (reached[i] && graph[i].op != SPK_OP_SELECT);
    }
    return fits;
}

Test(random_graphs, each_reachable_node_is_built_once_and_right) {
    uint64_t random = 1;
    vm.on_replay = check_replay;
    for (int i = 0; i < GRAPHS; i++) {
        begin_site_again();
        vm.object_count = 0;
        memset(replays, 0, sizeof replays);
        make_graph(&random);
        record_graph(&random);
        cr_assert(result_fits_graph(run_for_locals()), "graph %d: %s", i, vm.log);
    }
    cr_assert_gt(unfilled_in_cycles, 100);
}
