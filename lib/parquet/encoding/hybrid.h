/* The decoder of Parquet's RLE and bit-packed hybrid, in which levels, dictionary indices and booleans are
 * stored. It asks its window only for the bytes that it uses, so the last group of values may be cut
 * short, and surplus runs do no harm. */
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

/* Starts at the run header at raw offset `offset`. If `packed_left` is not 0, it starts inside a
 * bit-packed run instead, with that many values left in the run. */
void needle__hybrid_start(needle__hybrid *h, needle__window *window, unsigned width, size_t offset,
                          uint64_t packed_left);

/* Drops what is left of the current run, and reads the header of the next run. */
needle_status needle__hybrid_next_run(needle__hybrid *h, needle_error *err);

needle_status needle__hybrid_read(needle__hybrid *h, uint32_t *out, size_t count, needle_error *err);

/* Skips `count` values without reading the bytes of bit-packed runs. */
needle_status needle__hybrid_skip(needle__hybrid *h, size_t count, needle_error *err);

/* Skips `count` values, and counts those that equal `wanted`. */
needle_status needle__hybrid_count(needle__hybrid *h, size_t count, uint32_t wanted, size_t *equal,
                                   needle_error *err);

#endif
