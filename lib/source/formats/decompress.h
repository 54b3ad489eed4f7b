/* Decompresses the metadata of table formats, which does not store its decompressed size. */
#ifndef NEEDLE_SOURCE_FORMATS_DECOMPRESS_H
#define NEEDLE_SOURCE_FORMATS_DECOMPRESS_H

#include "base/buf.h"

enum { NEEDLE__METADATA_LIMIT = 1 << 30 }; /* bytes of one metadata file or block, packed or not */

/* Each appends to `out`, and fails with NEEDLE_ECORRUPT or NEEDLE_ELIMIT. */
typedef needle_status (*needle__decompress_fn)(needle__bytes in, needle__buf *out, needle_error *err);

needle_status needle__decompress_gzip(needle__bytes in, needle__buf *out, needle_error *err);
needle_status needle__decompress_deflate(needle__bytes in, needle__buf *out,
                                         needle_error *err); /* no header */
needle_status needle__decompress_zstd(needle__bytes in, needle__buf *out, needle_error *err);

/* Avro's form: a Snappy block, then the big-endian CRC-32 of what it unpacks to. */
needle_status needle__decompress_snappy(needle__bytes in, needle__buf *out, needle_error *err);

#endif
