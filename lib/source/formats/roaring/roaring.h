/* Decodes a Roaring bitmap in the portable 64-bit format, in which table formats store deleted rows. */
#ifndef NEEDLE_SOURCE_FORMATS_ROARING_ROARING_H
#define NEEDLE_SOURCE_FORMATS_ROARING_ROARING_H

#include "base/buf.h"
#include "base/row_ranges.h"

/* Appends a needle__row_range to an array of them, or lengthens the last range if the two touch. */
void needle__row_ranges_append(needle__buf *ranges, uint64_t first, uint64_t count);

/* Checks a bitmap, and appends its rows to `ranges` in rising order. *cardinality is the number of rows. */
needle_status needle__roaring64_decode(needle__bytes bitmap, needle__buf *ranges, uint64_t *cardinality,
                                       needle_error *err);

#endif
