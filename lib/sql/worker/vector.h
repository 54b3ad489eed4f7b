/* Converts between Needle's columns and DuckDB's vectors. docs/sql.md has the table of types. */
#ifndef NEEDLE_SQL_WORKER_VECTOR_H
#define NEEDLE_SQL_WORKER_VECTOR_H

#include "column/arrow.h"
#include "sql/worker/library.h"

/* The type in which DuckDB sees a field. The caller destroys it; NULL when out of memory. */
duck_type *needle__duck_type(const needle__field *field);
duck_type_id needle__duck_type_id(const needle__field *field);

/* Appends that type in SQL. With `marked`, a long decimal (see long_decimals.h) is a struct, whose member is
 * named by NEEDLE__DUCK_MARKER and the column's name. */
void needle__duck_type_name(const needle__field *field, bool marked, needle__buf *out);
#define NEEDLE__DUCK_MARKER "needle long decimal: "

/* Whether the field, or a field inside it, is a long decimal. */
bool needle__duck_has_long_decimal(const needle__field *field);

/* Whether a result would give that type back as another than the field's. */
bool needle__duck_widens(const needle__field *field);

/* Fills a vector of that type with `count` rows, from `first` on. Its strings point into the column. */
needle_status needle__duck_write(duck_vector *vector, const needle__column *column, size_t first,
                                 size_t count, needle_error *err);

/* The first row of a scalar column. The caller destroys *out. */
needle_status needle__duck_value(const needle__column *column, duck_value **out, needle_error *err);

/* Fetches all of a result, and sends it as SCHEMA and ROWS. `origins` has, for each column, the field whose
 * type it should have, or NULL. */
needle_status needle__duck_read(duck_result *result, const needle__field *const *origins, needle_error *err);

#endif
