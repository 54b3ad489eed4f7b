/* Decides which columns other engines cannot read from the parts: an alias, and a stored computed column that
 * Needle computes on read for some part. */
#ifndef NEEDLE_LAKE_PUBLISH_LEFT_OUT_H
#define NEEDLE_LAKE_PUBLISH_LEFT_OUT_H

#include "lake/publish/changes.h"

/* Whether a column is stored, and yet may have to be computed on read. */
static inline bool needle__column_may_lag(const needle__column_def *column)
{
    return column->expression && column->kind != NEEDLE__COLUMN_ALIAS && !column->orders;
}

/* Each array has a flag for each column. Reads the parts' footers, until no column of `suspects` is in doubt,
 * and sets `left_out` for each suspect that some part lacks. */
needle_status needle__left_out_find(const needle_lake *lake, const needle__table_def *table,
                                    const needle__published_parts *parts, const bool *suspects,
                                    bool *left_out, const needle__control *control, needle_error *err);

#endif
