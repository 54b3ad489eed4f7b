/* The encodings of Encodings.md. Each appends to a buffer, whose `failed` the caller checks. */
#ifndef NEEDLE_PARQUET_WRITE_ENCODE_H
#define NEEDLE_PARQUET_WRITE_ENCODE_H

#include "parquet/write/shred.h"

static inline unsigned needle__bits_needed(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

/* A list of sizes or positions. */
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

/* These take the values from `first` up to `end`. */
void needle__encode_plain(const needle__out_values *values, size_t first, size_t end, needle__buf *out);
void needle__encode_booleans(const needle__out_values *values, size_t first, size_t end, needle__buf *out);
void needle__encode_split(const needle__out_values *values, size_t first, size_t end, needle__buf *out);

/* Adds to `blocks`, which may be NULL, the size of `out` between each two blocks. */
void needle__encode_delta(const needle__out_values *values, size_t first, size_t end, needle__buf *out,
                          needle__buf *blocks);

/* Runs of the RLE and bit-packed hybrid, for a `width` of 1 to 32. Only the `last` runs of a page may be
 * padded, so that others can follow the rest. */
void needle__encode_runs(const uint32_t *values, size_t count, unsigned width, bool last, needle__buf *out);

/* Levels of a version 1 page, after their length. NULL `levels` are all `max`. */
void needle__encode_levels(const uint8_t *levels, size_t count, uint8_t max, needle__buf *scratch,
                           needle__buf *out);

#endif
