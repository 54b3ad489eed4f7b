/* Makes a frozen lake: a read-only handle that stays at one commit, so that all scans of a SQL query see the
 * same state. A frozen lake owns only its state, and shares everything else with its origin. */
#ifndef NEEDLE_LAKE_STATE_FREEZE_H
#define NEEDLE_LAKE_STATE_FREEZE_H

#include "lake/state/lake.h"

/* Catches up, and freezes the tables of these ids, or all tables if `ids` is NULL. With a `tenant`, the
 * frozen lake holds only the parts of that namespace, and must not be asked for another namespace. The caller
 * closes *out. */
needle_status needle__lake_freeze(needle_lake *lake, needle_text tenant, const int64_t *ids, size_t id_count,
                                  needle_lake **out, const needle__control *control, needle_error *err);

#endif
