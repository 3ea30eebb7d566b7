/* Checks every group that a row reaches, each one once. */
#ifndef SPK_FORMAT_CHECK_GROUPS_H
#define SPK_FORMAT_CHECK_GROUPS_H

#include "format/layout.h"

/* How a group is read: a list's shape is its local count. The format gives each group one shape,
 * so that checking it once is enough however many rows name it. */
enum { SPK_SHAPE_MONITORS = SPK_MAX_VALUES + 1, SPK_SHAPE_ANNEX };

/* `uses` comes from spk_check_dictionary, and the rows and columns have been checked. `shapes` is
 * zeroed, with room for each byte of the stream. */
const char *spk_check_groups(const spk_layout *layout, const uint8_t *uses, uint32_t *shapes);

#endif
