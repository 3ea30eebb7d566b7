/* Sites for people, on standard output. Each reads like a stack trace, innermost frame first. */
#ifndef SPKI_CLI_LISTING_H
#define SPKI_CLI_LISTING_H

#include "cli/units.h"

/* The unit's heading, then the sites from `first` up to `end`. */
spk_status cli_list_sites(const cli_unit *unit, uint32_t first, uint32_t end, spk_error *error);

#endif
