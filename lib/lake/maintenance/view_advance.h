/* Brings one partition of a view up to date. One commit adds the results for the source's new rows, replaces
 * the parts that hold outdated results, and moves the view's cursor. This file is built only with
 * NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_MAINTENANCE_VIEW_ADVANCE_H
#define NEEDLE_LAKE_MAINTENANCE_VIEW_ADVANCE_H

#include "lake/maintenance/part_merge.h"

typedef struct {
    uint64_t commits, conflicts;
    uint64_t source_rows; /* the rows of the source that were read */
    needle__rewritten written;
} needle__advanced;

/* Moves the cursor to `seq` or beyond, unless another worker does so first, and adds its totals to *out. It
 * also succeeds if the view has been dropped. */
needle_status needle__view_advance_to(needle_lake *lake, int64_t view_id, int64_t partition, uint64_t seq,
                                      const needle__rewrite_budget *budget, needle__advanced *out,
                                      needle_error *err);

#endif
