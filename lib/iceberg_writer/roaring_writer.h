/* Encodes rows as a Roaring bitmap in the portable 64-bit format. */
#ifndef NEEDLE_ICEBERG_WRITER_ROARING_WRITER_H
#define NEEDLE_ICEBERG_WRITER_ROARING_WRITER_H

#include "base/buf.h"
#include "base/row_ranges.h"

void needle__roaring64_encode(needle__row_ranges rows, needle__buf *out);

#endif
