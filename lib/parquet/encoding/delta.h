/* The decoder of DELTA_BINARY_PACKED. Sums wrap around, and the bit widths of miniblocks that hold no
 * value are ignored. A block here is the encoding's own block of miniblocks, not a block of the file map. */
#ifndef NEEDLE_PARQUET_ENCODING_DELTA_H
#define NEEDLE_PARQUET_ENCODING_DELTA_H

#include "parquet/page/window.h"

enum { NEEDLE__DELTA_MAX_MINIBLOCKS = 512, NEEDLE__DELTA_SHAPE_SHIFT = 12 };

typedef struct {
    needle__window *window;
    size_t offset;  /* of the next miniblock or block */
    uint32_t shape; /* as needle__page.detail holds it */
    uint64_t left;  /* values in the whole stream */
    uint64_t last;  /* the value before the next */
    bool at_first;  /* `last` is the header's value, and has yet to be given out */
    uint64_t min_delta;
    size_t miniblock;   /* the next miniblock of this block */
    size_t packed_left; /* values in the current miniblock */
    unsigned width;
    uint64_t bit;
    uint8_t widths[NEEDLE__DELTA_MAX_MINIBLOCKS];
} needle__delta;

static inline size_t needle__delta_miniblocks(const needle__delta *d)
{
    return d->shape & ((1U << NEEDLE__DELTA_SHAPE_SHIFT) - 1);
}

static inline size_t needle__delta_block_values(const needle__delta *d)
{
    return (size_t)(d->shape >> NEEDLE__DELTA_SHAPE_SHIFT) * needle__delta_miniblocks(d);
}

/* Starts at a stream's header. */
needle_status needle__delta_start(needle__delta *d, needle__window *window, size_t offset, needle_error *err);

/* Starts at a block's header, after the value `last`, with `left` values to come. */
needle_status needle__delta_resume(needle__delta *d, needle__window *window, size_t offset, uint32_t shape,
                                   uint64_t last, uint64_t left, needle_error *err);

/* Decodes `count` values of `width` bytes, 4 or 8, into `out`. If `out` is NULL, the values are skipped. */
needle_status needle__delta_read(needle__delta *d, uint8_t *out, size_t width, size_t count,
                                 needle_error *err);

/* Sets *end to the raw offset after the stream that starts at `offset`. */
needle_status needle__delta_end(needle__window *window, size_t offset, size_t *end, needle_error *err);

#endif
