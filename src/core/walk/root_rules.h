/* Visiting any GC map, straight from its blob. */
#ifndef SPKI_WALK_ROOT_RULES_H
#define SPKI_WALK_ROOT_RULES_H

#include "base/sized.h"
#include "deopt/machine.h"

/* The machine and the visitor have been taken in, and the site has a map. */
spk_status spki_visit_by_rules(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                               const spk_root_visitor *visitor, spk_error *error);

/* As spk_find_caller_registers, for the registers that the site's own map saves. */
spk_status spki_find_site_saves(const spk_unit *unit, uint32_t site, const spk_machine *machine,
                                spk_register *caller, size_t count, spk_error *error);

static inline spk_status spki_fail_for_room(unsigned reg, size_t count, spk_error *error) {
    return spki_fail(error, SPK_ERROR_LIMIT,
                     "register %u was saved, but there is room for only %lu", reg,
                     (unsigned long)count);
}

/* Points `*visitor` at one of our own size: the caller's if it is, and else `copy`. */
SPKI_INLINE spk_status spki_take_visitor(const spk_root_visitor **visitor, spk_root_visitor *copy,
                                         spk_error *error) {
    if (SPKI_UNLIKELY(!*visitor || (*visitor)->struct_size < sizeof *copy)) {
        spk_status status = SPKI_TAKE_SIZED(spk_root_visitor, copy, *visitor, error);
        if (status != SPK_OK) {
            return status;
        }
        *visitor = copy;
    }
    if (SPKI_UNLIKELY(!(*visitor)->visit)) {
        spki_fail(error, SPK_ERROR_MISUSE, "the visitor has no `visit`");
        return SPK_ERROR_MISUSE;
    }
    return SPK_OK;
}

#endif
