/* Conforms incoming rows to the stored schema of a managed table (`stored` in its definition).
 *
 * Columns, and the fields of structs, pair by name, or else by name in another letter case. A missing
 * column is null, and an unknown column is refused. A column that holds only nulls may have any type.
 * Other values convert only if the result is exact:
 *
 * - between numbers, and between dates and timestamps, by column/convert.h;
 * - from a number to a timestamp, in the unit that the input rules give;
 * - from text, or from binary that holds text, to any scalar type. */
#ifndef NEEDLE_LAKE_WRITE_CONFORM_H
#define NEEDLE_LAKE_WRITE_CONFORM_H

#include "lake/write/input_rules.h"

/* Checks the names in the schema `from`. NEEDLE_EINVAL names a column that the table lacks or always
 * computes. The rules may allow structs to have unknown members. */
needle_status needle__conform_check(const needle__table_def *table, const needle__input_rules *rules,
                                    const needle__field *from, needle_error *err);

/* Returns NEEDLE_EINVAL, with the message for input that gives a value to a materialized or alias column. */
needle_status needle__conform_refuse_computed(const char *name, needle_error *err);

/* Clears `out`, a batch of the table's stored schema, and fills it from a batch whose schema has passed
 * needle__conform_check(). NEEDLE_EINVAL names the column and row of a null key, or of a value that does
 * not convert. The message numbers rows from `rows_before` + 1. A computed key may be null, because it is
 * filled in later. */
needle_status needle__conform(const needle__table_def *table, const needle__input_rules *rules,
                              const needle__column *from, uint64_t rows_before, needle__column *out,
                              needle_error *err);

#endif
