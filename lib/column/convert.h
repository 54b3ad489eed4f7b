/* Exact conversion of scalar values from one type to another. No value is ever rounded or cut short.
 *
 * The callers decide which pairs of types they allow, and word their own errors: cast.h for reading files
 * whose schema has drifted, and lake/write/conform.h for writing rows to a managed table. */
#ifndef NEEDLE_COLUMN_CONVERT_H
#define NEEDLE_COLUMN_CONVERT_H

#include "column/column.h"

/* Appends the values of `from` to the buffers of `column`, converted to its type. The caller then commits the
 * rows, with needle__column_commit_bits(). These pairs of types convert:
 *
 * - any two of the integers, floats and decimals;
 * - any two of the dates and timestamps, two times of day, or two durations;
 * - a duration and a signed integer, in either direction, where the integer counts the duration's unit;
 * - text, binary, fixed or UUID to text or binary, and fixed or UUID to either of those of the same width.
 *
 * Sets *converted to from->length on success. A smaller number is the first row whose value the new type
 * cannot hold exactly, and `column` is then left as after a failed append. Only a lack of memory and the 2
 * GiB limit of a column give an error status. */
needle_status needle__convert_values(needle__column *column, const needle__column *from, size_t *converted,
                                     needle_error *err);

#endif
