/* Handles the dimensions of a table's spec. Each is stored as an object with its `definition`
 * (expr/key_expr.h) and an `id` that no column or other dimension of the table ever has. A sidecar stores a
 * dimension's postings under that id, so a dimension whose values may have changed gets a new one. */
#ifndef NEEDLE_CATALOG_DIMENSIONS_H
#define NEEDLE_CATALOG_DIMENSIONS_H

#include "catalog/spec.h"
#include "catalog/table.h"

/* Adds dimensions to a spec that has its `next_id`. `given` is NULL, a definition, or a list of definitions
 * or of such objects as the spec stores. */
needle_status needle__dimensions_add(json_t *spec, const json_t *given, needle_error *err);

/* Removes the dimensions that `names` lists from the spec of `table`. Then it makes the others follow the
 * spec's columns, which may have been renamed or widened. NEEDLE_EINVAL if one reads a dropped column. */
needle_status needle__dimensions_alter(const needle__table_def *table, json_t *spec, const json_t *names,
                                       const json_t *widened, needle_error *err);

/* Compiles the dimensions of a table whose columns have been read, and notes in the spec each one's name as
 * `column`, its `type`, and whether it is `sorted`. */
needle_status needle__dimensions_compile(needle__table_def *table, json_t *spec, needle_error *err);

#endif
