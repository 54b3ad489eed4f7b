/* From a leaf's physical values to its column's. */
#ifndef NEEDLE_PARQUET_LOGICAL_FROM_PHYSICAL_H
#define NEEDLE_PARQUET_LOGICAL_FROM_PHYSICAL_H

#include "parquet/encoding/values.h"

/* Whether the two have the same bytes, so that values can be decoded straight into the column. */
bool needle__from_physical_is_copy(const needle__leaf *leaf);

/* Appends `count` values to `out` as the fixed-width field has them. `from.ends` starts with a 0. */
needle_status needle__from_physical(const needle__leaf *leaf, needle__sink from, size_t count,
                                    needle__buf *out, needle_error *err);

#endif
