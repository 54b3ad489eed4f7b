/* Converts the physical values of a leaf, as its pages store them, to the values of its logical type, as a
 * column holds them. */
#ifndef NEEDLE_PARQUET_LOGICAL_FROM_PHYSICAL_H
#define NEEDLE_PARQUET_LOGICAL_FROM_PHYSICAL_H

#include "parquet/encoding/values.h"

/* Whether the physical and logical values have the same bytes, so that values can be decoded straight into
 * the column. */
bool needle__from_physical_is_copy(const needle__leaf *leaf);

/* Converts `count` values for a leaf whose field has a fixed width, and appends them to `out`. `from.ends`
 * starts with a 0. */
needle_status needle__from_physical(const needle__leaf *leaf, needle__sink from, size_t count,
                                    needle__buf *out, needle_error *err);

#endif
