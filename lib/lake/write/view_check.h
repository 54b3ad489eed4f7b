/* Testing rows, as they arrive, against the expressions of their table's views. */
#ifndef NEEDLE_LAKE_WRITE_VIEW_CHECK_H
#define NEEDLE_LAKE_WRITE_VIEW_CHECK_H

#include "lake/state/lake.h"

/* The table as a writer computes its rows: with one more alias, named VIEW.COLUMN, for each expression of its
 * views that could fail. Their ids are negative. *out is `table` if there is none, and otherwise a copy in
 * the arena, which borrows from `table`, has the same `stored`, and is never retained or released. */
needle_status needle__view_check_extend(needle_lake *lake, const needle__table_def *table,
                                        needle__arena *arena, const needle__table_def **out,
                                        const needle__control *control, needle_error *err);

#endif
