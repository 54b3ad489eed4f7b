/* Decides which tables a namespace sees: the tenant-scoped tables, and the logical tables that were defined
 * for that namespace. */
#ifndef NEEDLE_LAKE_READ_LOGICAL_TABLES_H
#define NEEDLE_LAKE_READ_LOGICAL_TABLES_H

#include "catalog/logical_table.h"
#include "lake/state/lake.h"

/* Whether every namespace sees its own rows of the table. A view's source must be tenant-scoped too, unless
 * the view was made tenant-scoped while its source was not. */
bool needle__logical_tables_open_to_tenants(needle_lake *lake, const needle__table_def *table);

/* Finds a namespace's logical table, which lives in `arena`. out->name is NULL if the namespace has no
 * logical table of that name. */
needle_status needle__logical_tables_find(needle_lake *lake, needle_text namespace_id, const char *name,
                                          needle__arena *arena, needle__logical_table *out,
                                          const needle__control *control, needle_error *err);

/* Appends to `names` a `const char *` for each table that a namespace sees. The names live in `arena`. */
needle_status needle__logical_tables_visible_names(needle_lake *lake, needle_text namespace_id,
                                                   needle__arena *arena, needle__buf *names,
                                                   const needle__control *control, needle_error *err);

#endif
