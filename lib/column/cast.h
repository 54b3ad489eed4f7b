/* Reads a file's columns as the table's columns, when the file's schema differs from the table's. This
 * file pairs the fields and decides which types may change, and convert.h converts the values. */
#ifndef NEEDLE_COLUMN_CAST_H
#define NEEDLE_COLUMN_CAST_H

#include "column/column.h"

/* Returns NEEDLE_EINVAL unless `from` can be read as `to`. Every widening that needle__field_unify() or
 * Iceberg makes is allowed. */
needle_status needle__cast_check(const needle__field *from, const needle__field *to, needle__match match,
                                 needle_error *err);

/* Appends all rows of `from`. A field that `from` lacks takes its `absent` value. A value that the new
 * type cannot hold exactly is an error, and is never rounded. */
needle_status needle__cast_append(needle__column *column, const needle__column *from, needle__match match,
                                  needle_error *err);

/* Appends `count` copies of the `absent` value of the column's field. */
needle_status needle__cast_absent(needle__column *column, size_t count, needle_error *err);

#endif
