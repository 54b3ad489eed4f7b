/* The computed columns of a table's spec: how they are declared, checked, and kept right when it changes. */
#ifndef NEEDLE_CATALOG_COMPUTED_H
#define NEEDLE_CATALOG_COMPUTED_H

#include "catalog/spec.h"
#include "catalog/table.h"

/* The length of the first column in text such as "a:int64,b:utf8 alias concat(a, ',')", if it is computed,
 * and otherwise 0. `type` is where its type begins. */
size_t needle__computed_length(const char *type);

/* Gives a column that a user wrote its stored form: an expression that follows the type becomes a member, and
 * one that is an integer or a bool becomes text. */
needle_status needle__computed_normalize(json_t *column, needle_error *err);

needle_status needle__computed_kind(const json_t *column, needle__column_kind *out, needle_error *err);

/* Compiles the expressions of a table whose columns and keys have been read, and sets its `stored`. */
needle_status needle__computed_compile(needle__table_def *table, const json_t *columns, needle_error *err);

/* Sets `orders`, `checked`, `written` and `tested` of its columns, from its `computed`. */
void needle__computed_mark_roles(needle__table_def *table);

/* Rewrites the expressions among `columns`, which `table` has become, to follow renames. NEEDLE_EINVAL if one
 * reads a column that was dropped. */
needle_status needle__computed_follow(const needle__table_def *table, json_t *columns, needle_error *err);

/* NEEDLE_EINVAL if a column was widened so that a row's values would depend on when it was last rewritten. */
needle_status needle__computed_check_widening(const needle__table_def *before, const needle__table_def *after,
                                              needle_error *err);

#endif
