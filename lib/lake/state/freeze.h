/* TOP */
#ifndef NEEDLE_LAKE_STATE_FREEZE_H
#define NEEDLE_LAKE_STATE_FREEZE_H

#include "lake/state/lake.h"

/* Catches up, and gives a lake for reading that stays at that commit, and has only the tables of these ids,
 * or with NULL all. With a `tenant` it holds only the parts of that namespace, and must be asked for no
 * other. The caller closes *out. */
needle_status needle__lake_freeze(needle_lake *lake, needle_text tenant, const int64_t *ids, size_t id_count,
                                  needle_lake **out, const needle__control *control, needle_error *err);

#endif
