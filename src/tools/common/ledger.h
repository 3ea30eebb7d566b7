/* An allocator that lists its live blocks, so that their owner can free those that a call left
 * behind when a callback of it never returned. Many threads may use it at once. */
#ifndef SPKI_COMMON_LEDGER_H
#define SPKI_COMMON_LEDGER_H

#include <scopepack/base.h>
#include <stdatomic.h>

typedef struct spki_ledger {
    spk_allocator host;
    atomic_bool is_locked;
    union spki_ledger_entry *newest;
} spki_ledger;

/* `host` is from spki_allocator_or_libc. The result is valid while the ledger stays where it is. */
spk_allocator spki_open_ledger(spki_ledger *ledger, const spk_allocator *host);

/* Frees every block that is still live. */
void spki_close_ledger(spki_ledger *ledger);

#endif
