/* The rules for a frame's roots.
 *
 * A derived pointer is turned into its distance from its base, in place; the bases are visited; and
 * the distance is added to the new base. Each of those must happen once for an address, yet a map
 * may name one address several times: through two registers, on two bases, or under two types.
 *
 * So the roots are judged first: each gets two bits, which say whether it is the one that acts on
 * its place, and on its base. There is no memory to sort them in. Instead a small hash table has a
 * bitmap for each stretch of 64 places, and if it fills, the hashes are judged a part at a time. */
#include "walk/root_rules.h"

#include "base/bits.h"

enum {
    RULES_BATCH = 32,
    RULES_SMALL_TABLE = 4 * RULES_BATCH, /* each root of a batch may claim two addresses */
    RULES_LARGE_TABLE = 512,
    ACTS_ON_PLACE = 1,
    ACTS_ON_BASE = 2
};

typedef struct located_root {
    uintptr_t address;
    uintptr_t other; /* the base or the tag; for a plain root, `address` again */
    uint32_t number; /* in the order of reading */
    uint8_t kind, type, other_type;
} located_root;

typedef enum claim_role { CLAIM_DERIVED, CLAIM_LISTED, CLAIM_BASE, CLAIM_OWN_BASE } claim_role;

/* The places of one stretch that were first named in one role, under one type. */
typedef struct root_claims {
    uint64_t places; /* 0 in an unused entry */
    uintptr_t stretch;
    uint8_t role, type;
} root_claims;

typedef struct root_judge {
    const spk_unit *unit;
    uint32_t site;
    const spk_machine *machine;
    const spk_root_visitor *visitor;
    spk_error *error;
    spk_status status;

    uint32_t root_count;
    bool any_derived;
    uintptr_t first_address, differences; /* the bits in which any address differs from the first */
    unsigned place_shift;                 /* all addresses are alike below this bit */

    uint8_t *verdicts; /* two bits for each root */
    root_claims *table;
    size_t table_size, table_used;
    uint64_t first_hash, hash_span; /* of the part that is being judged */

    bool batch_has_all; /* so the blob is read only once */
    size_t batch_count;
    located_root batch[RULES_BATCH];
} root_judge;

typedef void root_action(root_judge *judge, const located_root *root);

/* ---- Going over the roots ---- */

static bool rules_need_decode(const root_judge *judge, const located_root *root) {
    return root->type != root->other_type &&
           spki_machine_type(judge->machine, root->other_type).type_class == SPK_CLASS_ENCODED;
}

static bool root_is_derived(const located_root *root) {
    return root->kind == SPK_ROOT_DERIVED && root->address != root->other;
}

/* What keeps a derived or tagged root from being followed, or null. */
static const char *rules_find_problem(const root_judge *judge, const located_root *root) {
    spk_type_info place = spki_machine_type(judge->machine, root->type);
    if (spki_machine_type(judge->machine, root->other_type).width > sizeof(uint64_t)) {
        return "is wider than 8 bytes";
    }
    if (root->kind == SPK_ROOT_TAGGED) {
        return judge->visitor->is_reference ? NULL : "needs the visitor's `is_reference`";
    }
    if (place.width > sizeof(uint64_t)) {
        return "is wider than 8 bytes";
    }
    if (place.type_class == SPK_CLASS_ENCODED && root->type != root->other_type) {
        return "is encoded unlike its base";
    }
    return rules_need_decode(judge, root) && !judge->visitor->decode
               ? "needs the visitor's `decode`"
               : NULL;
}

static spk_status rules_locate(const root_judge *judge, const spk_root *root, located_root *out) {
    spki_location location;
    spk_status status = spki_machine_locate(judge->machine, &root->place, &location, judge->error);
    if (status != SPK_OK) {
        return status;
    }
    out->kind = (uint8_t)root->kind;
    out->address = out->other = (uintptr_t)spki_location_address(&location);
    out->type = out->other_type = root->place.type;
    if (root->kind == SPK_ROOT_PLAIN) {
        return SPK_OK;
    }
    status = spki_machine_locate(judge->machine, &root->other, &location, judge->error);
    if (status == SPK_OK) {
        out->other = (uintptr_t)spki_location_address(&location);
        out->other_type = root->other.type;
    }
    return status;
}

/* Stops at the first failure, which it leaves in the judge. */
static SPKI_NOINLINE SPKI_COLD void rules_for_each(root_judge *judge, root_action *action) {
    spk_root roots[RULES_BATCH];
    uint64_t cursor = 0;
    uint32_t total = 0;
    for (size_t count = RULES_BATCH; count == RULES_BATCH && judge->status == SPK_OK;) {
        count = 0;
        if (!judge->batch_has_all) {
            count = spk_read_roots(judge->unit, judge->site, &cursor, roots, RULES_BATCH);
            judge->batch_count = 0;
            judge->batch_has_all = total + count < RULES_BATCH;
        }
        if (total + count > SPK_MAX_ROOTS) {
            judge->status = spki_fail(judge->error, SPK_ERROR_LIMIT, "the site has too many roots");
        }
        for (size_t i = 0; i < count && judge->status == SPK_OK; i++, total++) {
            if (roots[i].kind != SPK_ROOT_SAVED) {
                located_root *root = &judge->batch[judge->batch_count++];
                root->number = total;
                judge->status = rules_locate(judge, &roots[i], root);
            }
        }
        for (size_t i = 0; i < judge->batch_count && judge->status == SPK_OK; i++) {
            action(judge, &judge->batch[i]);
        }
    }
}

static SPKI_COLD void root_survey(root_judge *judge, const located_root *root) {
    const char *problem = root->kind == SPK_ROOT_TAGGED || root_is_derived(root)
                              ? rules_find_problem(judge, root)
                              : NULL;
    if (problem) {
        judge->status = spki_fail(judge->error, SPK_ERROR_UNSUPPORTED,
                                  "a root of type %u with a base or tag of type %u %s", root->type,
                                  root->other_type, problem);
    }
    if (judge->root_count == 0) {
        judge->first_address = root->address;
    }
    judge->root_count = root->number + 1;
    judge->any_derived |= root->kind == SPK_ROOT_DERIVED;
    judge->differences |= root->address ^ judge->first_address;
    if (root->kind == SPK_ROOT_DERIVED) {
        judge->differences |= root->other ^ judge->first_address;
    }
}

/* ---- Judging ---- */

static bool rules_table_is_full(const root_judge *judge) {
    return judge->table_used >= judge->table_size / 4 * 3;
}

/* An address has been named again. A type that the collector would not hear of is a conflict,
 * unless it is a standard one that only describes a derived pointer or its base. */
static void rules_judge_repeat(root_judge *judge, const root_claims *first, claim_role role,
                               uint8_t type) {
    if (role == CLAIM_BASE && first->role == CLAIM_DERIVED) {
        judge->status = spki_fail(judge->error, SPK_ERROR_BAD_INPUT,
                                  "the base of a derived root is itself derived");
    } else if (type != first->type && (type >= SPK_FIRST_HOST_TYPE ||
                                       (role == CLAIM_LISTED && first->role == CLAIM_LISTED))) {
        judge->status = spki_fail(judge->error, SPK_ERROR_BAD_INPUT,
                                  "one place is a root of two types, %u and %u", first->type, type);
    }
}

/* True if the address is in the part that is being judged, and this is the first to name it. */
static bool rules_claim(root_judge *judge, uintptr_t address, claim_role role, uint8_t type) {
    uintptr_t place = address >> judge->place_shift, stretch = place / 64;
    uint64_t bit = (uint64_t)1 << place % 64;
    uint64_t hash = stretch * 0x9e3779b97f4a7c15U; /* no two stretches have the same */
    if (hash - judge->first_hash > judge->hash_span || rules_table_is_full(judge)) {
        return false;
    }
    root_claims *claims, *alike = NULL;
    for (size_t at = (size_t)(hash >> 32);
         (claims = &judge->table[at & (judge->table_size - 1)])->places; at++) {
        if (claims->stretch == stretch && claims->places & bit) {
            rules_judge_repeat(judge, claims, role, type);
            return false;
        }
        if (claims->stretch == stretch && claims->role == role && claims->type == type) {
            alike = claims;
        }
    }
    if (alike) {
        alike->places |= bit;
    } else {
        *claims = (root_claims){bit, stretch, (uint8_t)role, type};
        judge->table_used++;
    }
    return true;
}

static void root_set_verdict(root_judge *judge, const located_root *root, unsigned verdict) {
    judge->verdicts[root->number / 4] |= (uint8_t)(verdict << root->number % 4 * 2);
}

static bool root_has_verdict(const root_judge *judge, const located_root *root, unsigned verdict) {
    return judge->verdicts[root->number / 4] >> root->number % 4 * 2 & verdict;
}

static uint64_t root_load_other(const root_judge *judge, const located_root *root) {
    return spki_native_load(spki_address_to_pointer(root->other),
                            spki_machine_type(judge->machine, root->other_type).width);
}

/* Derived roots are read first, so they win a place that is also listed as plain. One that is its
 * own base counts only as a base. */
static SPKI_COLD void root_claim_place(root_judge *judge, const located_root *root) {
    const spk_root_visitor *visitor = judge->visitor;
    bool is_root = root->kind == SPK_ROOT_TAGGED
                       ? visitor->is_reference(visitor->context, root->other_type,
                                               root_load_other(judge, root))
                       : root->kind == SPK_ROOT_PLAIN || root_is_derived(root);
    if (is_root && rules_claim(judge, root->address,
                               root_is_derived(root) ? CLAIM_DERIVED : CLAIM_LISTED, root->type)) {
        root_set_verdict(judge, root, ACTS_ON_PLACE);
    }
}

/* This comes second, so that a base is visited with the type that it is listed with. */
static SPKI_COLD void root_claim_base(root_judge *judge, const located_root *root) {
    if (root->kind == SPK_ROOT_DERIVED &&
        rules_claim(judge, root->other, root_is_derived(root) ? CLAIM_BASE : CLAIM_OWN_BASE,
                    root->other_type)) {
        root_set_verdict(judge, root, ACTS_ON_BASE);
    }
}

/* A part that fills the table is halved and judged again, which gives the same verdicts. One
 * stretch never fills it. */
static void rules_judge(root_judge *judge) {
    judge->place_shift = judge->differences ? spki_lowest_bit(judge->differences) : 0;
    judge->first_hash = 0;
    judge->hash_span = UINT64_MAX;
    memset(judge->verdicts, 0, (judge->root_count + 3) / 4);
    for (bool is_done = false; !is_done && judge->status == SPK_OK;) {
        memset(judge->table, 0, judge->table_size * sizeof *judge->table);
        judge->table_used = 0;
        rules_for_each(judge, root_claim_place);
        if (judge->any_derived && !rules_table_is_full(judge)) {
            rules_for_each(judge, root_claim_base);
        }
        if (rules_table_is_full(judge)) {
            judge->hash_span /= 2;
        } else {
            judge->first_hash += judge->hash_span + 1;
            is_done = judge->first_hash == 0;
        }
    }
}

/* ---- Acting ---- */

/* Adds to a derived pointer its base times `sign`. */
static void root_shift(root_judge *judge, const located_root *root, uint64_t sign) {
    if (!root_is_derived(root) || !root_has_verdict(judge, root, ACTS_ON_PLACE)) {
        return;
    }
    uint64_t base = root_load_other(judge, root);
    if (rules_need_decode(judge, root)) {
        base = judge->visitor->decode(judge->visitor->context, root->other_type, base);
    }
    void *place = spki_address_to_pointer(root->address);
    size_t width = spki_machine_type(judge->machine, root->type).width;
    spki_native_store(place, width, spki_native_load(place, width) + sign * base);
}

static SPKI_COLD void root_subtract_base(root_judge *judge, const located_root *root) {
    root_shift(judge, root, UINT64_MAX);
}

static SPKI_COLD void root_add_base(root_judge *judge, const located_root *root) {
    root_shift(judge, root, 1);
}

static SPKI_COLD void root_visit(root_judge *judge, const located_root *root) {
    const spk_root_visitor *visitor = judge->visitor;
    if (root_has_verdict(judge, root, ACTS_ON_BASE)) {
        visitor->visit(visitor->context, spki_address_to_pointer(root->other), root->other_type);
    } else if (!root_is_derived(root) && root_has_verdict(judge, root, ACTS_ON_PLACE)) {
        visitor->visit(visitor->context, spki_address_to_pointer(root->address), root->type);
    }
}

static spk_status rules_judge_and_act(root_judge *judge, uint8_t *verdicts, root_claims *table,
                                      size_t table_size) {
    judge->verdicts = verdicts;
    judge->table = table;
    judge->table_size = table_size;
    rules_judge(judge);
    if (judge->any_derived) {
        rules_for_each(judge, root_subtract_base);
    }
    rules_for_each(judge, root_visit);
    if (judge->any_derived) {
        rules_for_each(judge, root_add_base);
    }
    judge->verdicts = NULL;
    judge->table = NULL;
    return judge->status;
}

/* Apart, so that only a large map takes this much of the stack. */
static SPKI_NOINLINE SPKI_COLD spk_status rules_visit_many(root_judge *judge) {
    uint8_t verdicts[SPK_MAX_ROOTS / 4];
    root_claims table[RULES_LARGE_TABLE];
    return rules_judge_and_act(judge, verdicts, table, RULES_LARGE_TABLE);
}

SPKI_COLD spk_status spki_visit_by_rules(const spk_unit *unit, uint32_t site,
                                         const spk_machine *machine,
                                         const spk_root_visitor *visitor, spk_error *error) {
    root_judge judge = {
        .unit = unit, .site = site, .machine = machine, .visitor = visitor, .error = error};
    rules_for_each(&judge, root_survey);
    if (judge.root_count > RULES_BATCH) {
        return rules_visit_many(&judge);
    }
    uint8_t verdicts[RULES_BATCH / 4];
    root_claims table[RULES_SMALL_TABLE];
    return rules_judge_and_act(&judge, verdicts, table, RULES_SMALL_TABLE);
}

/* ---- Saved registers ---- */

SPKI_COLD spk_status spki_find_site_saves(const spk_unit *unit, uint32_t site,
                                          const spk_machine *machine, spk_register *caller,
                                          size_t count, spk_error *error) {
    spk_root roots[RULES_BATCH];
    uint64_t cursor = 0;
    spk_status status = SPK_OK;
    for (size_t read = RULES_BATCH; status == SPK_OK && read == RULES_BATCH;) {
        read = spk_read_roots(unit, site, &cursor, roots, RULES_BATCH);
        for (size_t i = 0; i < read && status == SPK_OK; i++) {
            uint16_t reg = roots[i].other.reg;
            if (roots[i].kind == SPK_ROOT_SAVED) {
                status = reg < count
                             ? spki_machine_locate(machine, &roots[i].place, &caller[reg], error)
                             : spki_fail_for_room(reg, count, error);
            }
        }
    }
    return status;
}
