/* Checks every group that a row reaches, each one once. */
#ifndef SPKI_FORMAT_CHECK_GROUPS_H
#define SPKI_FORMAT_CHECK_GROUPS_H

#include "format/layout.h"

/* How a group is read: a list's shape is its local count. The format gives each group one shape,
 * so that checking it once is enough however many rows name it. */
enum { SPKI_SHAPE_MONITORS = SPK_MAX_VALUES + 1, SPKI_SHAPE_ANNEX };

/* `uses` comes from spki_check_dictionary, and the rows and columns have been checked. `shapes` is
 * zeroed, with room for each byte of the stream. */
const char *spki_check_groups(const spki_layout *layout, const uint8_t *uses, uint32_t *shapes);

#endif
