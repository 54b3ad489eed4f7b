/* Handles the computed columns of a table's spec: it parses their declarations, compiles their expressions,
 * and keeps the expressions right when the table is altered. */
#ifndef NEEDLE_CATALOG_COMPUTED_H
#define NEEDLE_CATALOG_COMPUTED_H

#include "catalog/spec.h"
#include "catalog/table.h"

/* In text such as "a:int64,b:utf8 alias concat(a, ',')", `type` points to the start of a column's type.
 * Returns the length of that type with its expression if the column is computed, and otherwise 0. */
size_t needle__computed_length(const char *type);

/* Converts a column that a user wrote to its stored form. An expression that follows the type becomes a JSON
 * member, and an expression that is a JSON integer or boolean becomes text. */
needle_status needle__computed_normalize(json_t *column, needle_error *err);

needle_status needle__computed_kind(const json_t *column, needle__column_kind *out, needle_error *err);

/* Compiles the expressions of a table whose columns and keys have been read, and sets its `stored`. */
needle_status needle__computed_compile(needle__table_def *table, const json_t *columns, needle_error *err);

/* Sets `orders`, `checked`, `written` and `tested` in the table's columns, from the table's list
 * `computed`. */
void needle__computed_mark_roles(needle__table_def *table);

/* Makes a schema that has only the names and ids of a spec's columns. The caller frees out->children, also
 * after a failure. */
needle_status needle__computed_names(const json_t *columns, needle__field *out, needle_error *err);

/* Rewrites the expressions in `columns`, which are the altered columns of `table`, so that they follow
 * renames. Returns NEEDLE_EINVAL if an expression reads a dropped column. */
needle_status needle__computed_follow(const needle__table_def *table, json_t *columns, needle_error *err);

/* NEEDLE_EINVAL if a column was widened so that a row's values would depend on when it was last rewritten. */
needle_status needle__computed_check_widening(const needle__table_def *before, const needle__table_def *after,
                                              needle_error *err);

#endif
