/* Which tables a namespace sees: the tenant-scoped ones, and the logical ones that were given to it. */
#ifndef NEEDLE_LAKE_READ_LOGICAL_TABLES_H
#define NEEDLE_LAKE_READ_LOGICAL_TABLES_H

#include "catalog/logical_table.h"
#include "lake/state/lake.h"

/* Whether every namespace sees its own rows of the table. A view also needs its source to allow that, unless
 * it was opened while its source was closed. */
bool needle__logical_tables_open_to_tenants(needle_lake *lake, const needle__table_def *table);

/* Its `name` is NULL if the namespace has none of that name. It lives in `arena`. */
needle_status needle__logical_tables_find(needle_lake *lake, needle_text namespace_id, const char *name,
                                          needle__arena *arena, needle__logical_table *out,
                                          const needle__control *control, needle_error *err);

/* Appends to `names`, as `const char *`, the name of each table that a namespace sees. They live in `arena`.
 */
needle_status needle__logical_tables_visible_names(needle_lake *lake, needle_text namespace_id,
                                                   needle__arena *arena, needle__buf *names,
                                                   const needle__control *control, needle_error *err);

#endif
