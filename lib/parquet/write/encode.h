/* The encoders of Parquet's Encodings.md. Each appends to a buffer, and the caller checks the buffer's
 * `failed` flag. */
#ifndef NEEDLE_PARQUET_WRITE_ENCODE_H
#define NEEDLE_PARQUET_WRITE_ENCODE_H

#include "parquet/write/shred.h"

static inline unsigned needle__bits_needed(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* A list of cuts holds the positions, as size_t, at which a page may be divided into frames. */
static inline void needle__cuts_add(needle__buf *cuts, size_t cut)
{
    needle__buf_append(cuts, &cut, sizeof cut);
}

static inline size_t needle__cuts_count(const needle__buf *cuts)
{
    return cuts->size / sizeof(size_t);
}

static inline size_t needle__cuts_at(const needle__buf *cuts, size_t i)
{
    return needle__load64(cuts->data + i * sizeof(size_t));
}

/* These encode the values from `first` up to `end`. */
void needle__encode_plain(const needle__out_values *values, size_t first, size_t end, needle__buf *out);
void needle__encode_booleans(const needle__out_values *values, size_t first, size_t end, needle__buf *out);
void needle__encode_split(const needle__out_values *values, size_t first, size_t end, needle__buf *out);

/* Encodes as DELTA_BINARY_PACKED. Between each two of the encoding's blocks, it adds the size of `out` as
 * a cut to `blocks`, unless that is NULL. */
void needle__encode_delta(const needle__out_values *values, size_t first, size_t end, needle__buf *out,
                          needle__buf *blocks);

/* Encodes runs of the RLE and bit-packed hybrid, for a `width` of 1 to 32 bits. The last run is padded
 * only with `last`, which marks the end of a page. Without `last`, the runs of another call can follow. */
void needle__encode_runs(const uint32_t *values, size_t count, unsigned width, bool last, needle__buf *out);

/* Encodes the levels of a version 1 page, preceded by their length. If `levels` is NULL, every level is
 * `max`. */
void needle__encode_levels(const uint8_t *levels, size_t count, uint8_t max, needle__buf *scratch,
                           needle__buf *out);

#endif
