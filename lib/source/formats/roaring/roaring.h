/* Deletion vectors: the Puffin blob `deletion-vector-v1`, which wraps a portable 64-bit Roaring bitmap. */
#ifndef NEEDLE_SOURCE_FORMATS_ROARING_ROARING_H
#define NEEDLE_SOURCE_FORMATS_ROARING_ROARING_H

#include "base/buf.h"
#include "base/runs.h"

/* Appends a needle__run to an array of them, or lengthens the last one if the two touch. */
void needle__ice_add_run(needle__buf *runs, uint64_t first, uint64_t count);

/* Checks a blob, and appends its rows to `runs` in rising order. *cardinality is how many there are. */
needle_status needle__ice_vector_decode(needle__bytes blob, needle__buf *runs, uint64_t *cardinality,
                                        needle_error *err);

#endif
