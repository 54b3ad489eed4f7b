/* Bringing one partition of a view up to date. One commit adds the results for the source's new rows,
 * replaces the parts that hold outdated ones, and moves the cursor. Built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_MAINTENANCE_VIEW_ADVANCE_H
#define NEEDLE_LAKE_MAINTENANCE_VIEW_ADVANCE_H

#include "lake/maintenance/part_merge.h"

typedef struct {
    uint64_t commits, conflicts;
    uint64_t source_rows; /* that were read */
    needle__rewritten written;
} needle__advanced;

/* Unless another worker does so first, moves the cursor to `seq` or beyond. It succeeds for a view that has
 * been dropped. Adds to *out. */
needle_status needle__view_advance_to(needle_lake *lake, int64_t view_id, int64_t partition, uint64_t seq,
                                      const needle__rewrite_budget *budget, needle__advanced *out,
                                      needle_error *err);

#endif
