/* Turning anyone's rows into a table's `stored`. Columns, and the fields of structs, pair by name, or else by
 * name in another case; a missing one is null, and an unknown one is refused. A value converts in either
 * direction if that is exact: between numbers, between dates and timestamps, from a number to a timestamp
 * by the rules, and from text, annotated or not, to any scalar. A column of only nulls may have any type. */
#ifndef NEEDLE_LAKE_WRITE_CONFORM_H
#define NEEDLE_LAKE_WRITE_CONFORM_H

#include "lake/write/input_rules.h"

/* NEEDLE_EINVAL names a column of `from` that the table lacks or always computes. The rules may let structs
 * have unknown members. */
needle_status needle__conform_check(const needle__table_def *table, const needle__rules *rules,
                                    const needle__field *from, needle_error *err);

/* NEEDLE_EINVAL for input that has a materialized or alias column. */
needle_status needle__conform_refuse_computed(const char *name, needle_error *err);

/* Clears `out`, a column of `stored`, and fills it with a batch whose schema has passed the check.
 * NEEDLE_EINVAL names the column and row of a null key or of a value that does not convert. Rows count from
 * 1, after `rows_before`. A computed key may be null, as it is filled in later. */
needle_status needle__conform(const needle__table_def *table, const needle__rules *rules,
                              const needle__column *from, uint64_t rows_before, needle__column *out,
                              needle_error *err);

#endif
