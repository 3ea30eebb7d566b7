/* The collector's walk over one frame, and the registers that it hands to the caller's frame.
 *
 * A derived pointer is turned into its distance from its base, in place; the bases are visited; and
 * the distance is added to the new base. Each of those must happen once for an address, yet a map
 * may name one address several times: with two types, through two registers, or on two bases.
 *
 * There is no memory to sort the roots in. So each pass goes over the addresses a window at a time,
 * with one bit for each byte of the window. Nearly every frame is a single window. */
#include "base/byte_order.h"
#include "base/sized.h"
#include "deopt/machine.h"

#include <string.h>

enum { ROOT_WALK_BATCH = 32, ROOT_WALK_WINDOW = 16384 };

/* No place is here, since its last byte would wrap around. */
#define ROOT_WALK_NOWHERE UINT64_MAX

typedef struct located_root {
    uint64_t address;
    uint64_t base; /* the same as `address`, unless it is derived */
    uint8_t type;
    uint8_t base_type;
} located_root;

typedef struct root_walk {
    const spk_unit *unit;
    uint32_t site;
    spk_machine machine;
    spk_root_visitor visitor;

    located_root batch[ROOT_WALK_BATCH];
    size_t batch_count;
    bool batch_has_all; /* so the blob is read only once */

    bool any_derived;
    bool base_is_derived;
    uint64_t lowest, highest; /* of all addresses */

    uint64_t window, next_window;
    uint8_t seen[ROOT_WALK_WINDOW / 8];
} root_walk;

typedef void root_action(root_walk *walk, const located_root *root);

static spk_status root_walk_open(spk_machine *machine, const spk_machine *given,
                                 const spk_unit *unit, uint32_t site, spk_error *error) {
    spk_status status = spki_machine_open(machine, given, unit, site, error);
    if (status == SPK_OK && !spk_site_has_map(unit, site)) {
        return spki_fail(error, SPK_ERROR_UNAVAILABLE, "the site has no GC map");
    }
    return status;
}

/* ---- Going over the roots ---- */

static bool root_walk_needs_decode(const root_walk *walk, const located_root *root) {
    return root->type != root->base_type &&
           spki_machine_type(&walk->machine, root->base_type).type_class == SPK_CLASS_ENCODED;
}

static spk_status root_walk_check_types(const root_walk *walk, const located_root *root,
                                        spk_error *error) {
    spk_type_info derived = spki_machine_type(&walk->machine, root->type);
    spk_type_info base = spki_machine_type(&walk->machine, root->base_type);
    const char *problem = NULL;
    if (derived.width > sizeof(uint64_t) || base.width > sizeof(uint64_t)) {
        problem = "is wider than 8 bytes";
    } else if (derived.type_class == SPK_CLASS_ENCODED && root->type != root->base_type) {
        problem = "is encoded unlike its base";
    } else if (root_walk_needs_decode(walk, root) && !walk->visitor.decode) {
        problem = "needs the visitor's `decode`";
    }
    return problem ? spki_fail(error, SPK_ERROR_UNSUPPORTED,
                               "a derived root of type %u on a base of type %u %s", root->type,
                               root->base_type, problem)
                   : SPK_OK;
}

static spk_status root_walk_locate(const root_walk *walk, const spk_root *root, located_root *out,
                                   spk_error *error) {
    spk_location location;
    spk_status status = spki_machine_locate(&walk->machine, &root->place, &location, error);
    if (status != SPK_OK) {
        return status;
    }
    out->address = out->base = spki_location_address(&location);
    out->type = out->base_type = root->place.type;
    if (root->kind != SPK_ROOT_DERIVED) {
        return SPK_OK;
    }
    status = spki_machine_locate(&walk->machine, &root->other, &location, error);
    if (status != SPK_OK) {
        return status;
    }
    out->base = spki_location_address(&location);
    out->base_type = root->other.type;
    return out->base == out->address ? SPK_OK : root_walk_check_types(walk, out, error);
}

static void root_walk_act_on_batch(root_walk *walk, root_action *action) {
    for (size_t i = 0; i < walk->batch_count; i++) {
        action(walk, &walk->batch[i]);
    }
}

/* Skips a root that cannot be located, and reports it. Only the first pass needs to look. */
static spk_status root_walk_each(root_walk *walk, root_action *action, spk_error *error) {
    if (walk->batch_has_all) {
        root_walk_act_on_batch(walk, action);
        return SPK_OK;
    }
    spk_root roots[ROOT_WALK_BATCH];
    spk_status status = SPK_OK;
    uint64_t cursor = 0;
    size_t total = 0;
    size_t count;
    do {
        count = spk_read_roots(walk->unit, walk->site, &cursor, roots, ROOT_WALK_BATCH);
        total += count;
        walk->batch_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (roots[i].kind == SPK_ROOT_SAVED) {
                continue;
            }
            spk_status located =
                root_walk_locate(walk, &roots[i], &walk->batch[walk->batch_count], error);
            if (located == SPK_OK) {
                walk->batch_count++;
            } else {
                status = located;
            }
        }
        root_walk_act_on_batch(walk, action);
    } while (count == ROOT_WALK_BATCH);
    walk->batch_has_all = total < ROOT_WALK_BATCH;
    return status;
}

/* For each window that holds a root, runs each action in turn on all roots. Null ends the list. */
static void root_walk_pass(root_walk *walk, root_action *const *actions) {
    for (walk->window = walk->lowest; walk->window <= walk->highest;
         walk->window = walk->next_window) {
        uint64_t span = walk->highest - walk->window;
        memset(walk->seen, 0, span < ROOT_WALK_WINDOW ? (size_t)span / 8 + 1 : sizeof walk->seen);
        walk->next_window = ROOT_WALK_NOWHERE;
        for (root_action *const *action = actions; *action; action++) {
            root_walk_each(walk, *action, NULL);
        }
    }
}

#define ROOT_WALK_PASS(walk, ...) root_walk_pass(walk, (root_action *const[]){__VA_ARGS__, NULL})

/* Also notes where the next window starts. */
static bool root_walk_in_window(root_walk *walk, uint64_t address) {
    if (address < walk->window || address > walk->highest) {
        return false;
    }
    if (address - walk->window < ROOT_WALK_WINDOW) {
        return true;
    }
    if (address < walk->next_window) {
        walk->next_window = address;
    }
    return false;
}

static bool root_walk_has_seen(const root_walk *walk, uint64_t address) {
    size_t bit = (size_t)(address - walk->window);
    return walk->seen[bit / 8] >> bit % 8 & 1;
}

/* True once in a pass for each address. */
static bool root_walk_claim(root_walk *walk, uint64_t address) {
    if (!root_walk_in_window(walk, address) || root_walk_has_seen(walk, address)) {
        return false;
    }
    size_t bit = (size_t)(address - walk->window);
    walk->seen[bit / 8] |= (uint8_t)(1U << bit % 8);
    return true;
}

/* ---- What is done to a root ---- */

static bool root_is_derived(const located_root *root) {
    return root->address != root->base;
}

static void root_measure(root_walk *walk, const located_root *root) {
    uint64_t low = root->address < root->base ? root->address : root->base;
    uint64_t high = root->address < root->base ? root->base : root->address;
    walk->lowest = low < walk->lowest ? low : walk->lowest;
    walk->highest = high > walk->highest ? high : walk->highest;
    walk->any_derived |= root_is_derived(root);
}

static void root_claim_if_derived(root_walk *walk, const located_root *root) {
    if (root_is_derived(root)) {
        root_walk_claim(walk, root->address);
    }
}

static void root_check_base(root_walk *walk, const located_root *root) {
    if (root_is_derived(root) && root_walk_in_window(walk, root->base) &&
        root_walk_has_seen(walk, root->base)) {
        walk->base_is_derived = true;
    }
}

/* Adds the base to a derived pointer, or takes it away. */
static void root_shift(root_walk *walk, const located_root *root, bool add) {
    if (!root_is_derived(root) || !root_walk_claim(walk, root->address)) {
        return;
    }
    uint64_t base = spki_native_load(spki_address_to_pointer(root->base),
                                     spki_machine_type(&walk->machine, root->base_type).width);
    if (root_walk_needs_decode(walk, root)) {
        base = walk->visitor.decode(walk->visitor.context, root->base_type, base);
    }
    void *place = spki_address_to_pointer(root->address);
    size_t width = spki_machine_type(&walk->machine, root->type).width;
    uint64_t derived = spki_native_load(place, width);
    spki_native_store(place, width, add ? derived + base : derived - base);
}

static void root_subtract_base(root_walk *walk, const located_root *root) {
    root_shift(walk, root, false);
}

static void root_add_base(root_walk *walk, const located_root *root) {
    root_shift(walk, root, true);
}

static void root_visit_base(root_walk *walk, const located_root *root) {
    if (root_walk_claim(walk, root->base)) {
        walk->visitor.visit(walk->visitor.context, spki_address_to_pointer(root->base),
                            root->base_type);
    }
}

/* This goes before the bases, so that a base is visited with the type that it is listed with. */
static void root_visit_plain(root_walk *walk, const located_root *root) {
    if (!root_is_derived(root)) {
        root_visit_base(walk, root);
    }
}

spk_status spk_visit_roots(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                           const spk_root_visitor *visitor, spk_error *error) {
    root_walk walk; /* not zeroed: most of it is buffers */
    spk_status status = root_walk_open(&walk.machine, machine, unit, site, error);
    if (status != SPK_OK) {
        return status;
    }
    if (walk.machine.read) {
        return spki_fail(error, SPK_ERROR_MISUSE,
                         "roots cannot be updated through a read callback");
    }
    status = SPKI_TAKE_SIZED(spk_root_visitor, &walk.visitor, visitor, error);
    if (status != SPK_OK) {
        return status;
    }
    if (!walk.visitor.visit) {
        return spki_fail(error, SPK_ERROR_MISUSE, "the visitor has no `visit`");
    }
    walk.unit = unit;
    walk.site = site;
    walk.batch_has_all = walk.any_derived = walk.base_is_derived = false;
    walk.lowest = ROOT_WALK_NOWHERE;
    walk.highest = 0;
    status = root_walk_each(&walk, root_measure, error);
    if (status != SPK_OK) {
        return status;
    }
    if (!walk.any_derived) {
        ROOT_WALK_PASS(&walk, root_visit_plain);
        return SPK_OK;
    }
    ROOT_WALK_PASS(&walk, root_claim_if_derived, root_check_base);
    if (walk.base_is_derived) {
        return spki_fail(error, SPK_ERROR_BAD_INPUT,
                         "the base of a derived root is itself derived");
    }
    ROOT_WALK_PASS(&walk, root_subtract_base);
    ROOT_WALK_PASS(&walk, root_claim_if_derived, root_visit_plain, root_visit_base);
    ROOT_WALK_PASS(&walk, root_add_base);
    return SPK_OK;
}

/* ---- From frame to frame ---- */

spk_status spk_find_caller_registers(const spk_unit *unit, uint32_t site,
                                     const spk_machine *machine, spk_register *caller, size_t count,
                                     spk_error *error) {
    spk_machine callee;
    spk_root roots[ROOT_WALK_BATCH];
    uint64_t cursor = 0;
    size_t read = ROOT_WALK_BATCH;
    spk_status status = root_walk_open(&callee, machine, unit, site, error);
    while (status == SPK_OK && read == ROOT_WALK_BATCH) {
        read = spk_read_roots(unit, site, &cursor, roots, ROOT_WALK_BATCH);
        for (size_t i = 0; i < read && status == SPK_OK; i++) {
            uint16_t reg = roots[i].other.reg;
            if (roots[i].kind != SPK_ROOT_SAVED) {
                continue;
            }
            if (reg >= count) {
                return spki_fail(error, SPK_ERROR_LIMIT,
                                 "register %u was saved, but there is room for only %zu", reg,
                                 count);
            }
            status = spki_machine_locate(&callee, &roots[i].place, &caller[reg], error);
        }
    }
    return status;
}
