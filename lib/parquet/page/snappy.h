/* A Snappy decoder that can stop early and go on later, which libsnappy cannot. */
#ifndef NEEDLE_PARQUET_PAGE_SNAPPY_H
#define NEEDLE_PARQUET_PAGE_SNAPPY_H

#include "base/bytes.h"

enum { NEEDLE__SNAPPY_BLOCK = 1 << 16 }; /* encoders restart after this many input bytes */

/* The elements of a stream, without its leading length. NEEDLE__BUF_SLACK bytes past `in_end` must be
 * readable, and as many past `out_end` writable. */
typedef struct {
    const uint8_t *in;
    const uint8_t *in_end;
    uint8_t *base; /* no copy may reach before it */
    uint8_t *out;
    uint8_t *out_end;
} needle__snappy;

/* Decodes whole elements until `out` reaches `until`. False if they break the format or any bound. */
bool needle__snappy_decode(needle__snappy *s, const uint8_t *until);

#endif
