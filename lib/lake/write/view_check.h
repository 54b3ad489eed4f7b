/* Tests arriving rows against the expressions of their table's views, so that a row which a view could not
 * compute is refused. */
#ifndef NEEDLE_LAKE_WRITE_VIEW_CHECK_H
#define NEEDLE_LAKE_WRITE_VIEW_CHECK_H

#include "lake/state/lake.h"

/* Extends a table with an alias column, named VIEW.COLUMN, for each expression of its views that could fail.
 * These columns have negative ids. If no expression could fail, *out is `table`. Otherwise *out is a copy in
 * the arena, which borrows from `table`, has the same `stored`, and must never be retained or released. */
needle_status needle__view_check_extend(needle_lake *lake, const needle__table_def *table,
                                        needle__arena *arena, const needle__table_def **out,
                                        const needle__control *control, needle_error *err);

#endif
