/* The RLE and bit-packed hybrid, in which levels, dictionary indices and booleans are stored. It asks its
 * window only for the bytes that it uses, so a last group may be cut short, and surplus runs do no harm. */
#ifndef NEEDLE_PARQUET_ENCODING_HYBRID_H
#define NEEDLE_PARQUET_ENCODING_HYBRID_H

#include "parquet/page/window.h"

typedef struct {
    needle__window *window;
    unsigned width;
    size_t next_header; /* raw offset */
    uint64_t left;      /* values in the current run */
    bool packed;
    uint32_t value; /* of an RLE run */
    uint64_t bit;   /* raw position of the next packed value */
} needle__hybrid;

/* Starts at a run's header, or if `packed_left` is not 0, that many values before a packed run's end. */
void needle__hybrid_start(needle__hybrid *h, needle__window *window, unsigned width, size_t offset,
                          uint64_t packed_left);

/* Drops what is left of the current run, and reads the next one's header. */
needle_status needle__hybrid_next_run(needle__hybrid *h, needle_error *err);

needle_status needle__hybrid_read(needle__hybrid *h, uint32_t *out, size_t count, needle_error *err);

/* Reads no packed value. */
needle_status needle__hybrid_skip(needle__hybrid *h, size_t count, needle_error *err);

/* Skips `count` values, and counts those that equal `wanted`. */
needle_status needle__hybrid_count(needle__hybrid *h, size_t count, uint32_t wanted, size_t *equal,
                                   needle_error *err);

#endif
