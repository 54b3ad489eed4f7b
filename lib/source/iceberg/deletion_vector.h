/* A deletion vector is the Puffin blob `deletion-vector-v1`, which wraps a Roaring bitmap of deleted rows. */
#ifndef NEEDLE_SOURCE_ICEBERG_DELETION_VECTOR_H
#define NEEDLE_SOURCE_ICEBERG_DELETION_VECTOR_H

#include "base/buf.h"
#include "base/row_ranges.h"

/* Checks a blob, and appends its rows to `ranges` in rising order. *cardinality is the number of rows. */
needle_status needle__ice_vector_decode(needle__bytes blob, needle__buf *ranges, uint64_t *cardinality,
                                        needle_error *err);

#endif
