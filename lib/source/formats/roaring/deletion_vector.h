/* A deletion vector is a Roaring bitmap of deleted rows behind a magic number. Iceberg and Delta store it in
 * the same frame: its length, the vector, and its CRC-32.
 *
 * Both functions append the rows to `ranges` in rising order, and set *cardinality to their number. */
#ifndef NEEDLE_SOURCE_FORMATS_ROARING_DELETION_VECTOR_H
#define NEEDLE_SOURCE_FORMATS_ROARING_DELETION_VECTOR_H

#include "base/buf.h"
#include "base/row_ranges.h"

enum { NEEDLE__VECTOR_FRAME_SIZE = 8 }; /* the bytes that the frame adds */

needle_status needle__vector_decode(needle__bytes blob, needle__buf *ranges, uint64_t *cardinality,
                                    needle_error *err);

/* For a vector without its frame. */
needle_status needle__vector_decode_bare(needle__bytes vector, needle__buf *ranges, uint64_t *cardinality,
                                         needle_error *err);

#endif
