/* A Snappy decoder that can stop early and resume later, which libsnappy cannot do. */
#ifndef NEEDLE_PARQUET_PAGE_SNAPPY_H
#define NEEDLE_PARQUET_PAGE_SNAPPY_H

#include "base/bytes.h"

enum { NEEDLE__SNAPPY_BLOCK = 1 << 16 }; /* encoders restart after this many input bytes */

/* The position in a stream's elements, which follow its leading length. NEEDLE__BUF_SLACK bytes past
 * `in_end` must be readable, and as many bytes past `out_end` must be writable. */
typedef struct {
    const uint8_t *in;
    const uint8_t *in_end;
    uint8_t *base; /* no copy may reach before it */
    uint8_t *out;
    uint8_t *out_end;
} needle__snappy;

/* Decodes whole elements until `out` reaches `until`. Returns false if an element breaks the format or
 * passes a bound. */
bool needle__snappy_decode(needle__snappy *s, const uint8_t *until);

#endif
