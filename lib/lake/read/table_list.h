/* Listing the tables of a lake that a caller may read. */
#ifndef NEEDLE_LAKE_READ_TABLE_LIST_H
#define NEEDLE_LAKE_READ_TABLE_LIST_H

#include "lake/state/lake.h"

/* Appends to `names` a `const char *` for each table that a namespace sees, or for every table if its `data`
 * is NULL. The names live in `arena`. */
needle_status needle__table_list_names(needle_lake *lake, needle_text namespace_id, needle__arena *arena,
                                       needle__buf *names, const needle__control *control, needle_error *err);

#endif
