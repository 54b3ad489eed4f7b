/* What postings hold for a key: a series of pieces, each with rows of one file.
 *
 * A piece is a varint of twice the step from the last piece's file, and a body: runs, and then, in a table
 * with covering values, those with their size first. A run is a varint of (gap << 2 | more runs follow << 1 |
 * longer than one row), and if longer, a varint of its rows less two. The commonest piece, one short run, has
 * an odd 32-bit word in place of its step and runs.
 *
 * One file may have several pieces, in rising order of rows, so that neither building nor merging ever holds
 * all rows of a key. */
#ifndef NEEDLE_INDEX_FORMAT_POSTING_H
#define NEEDLE_INDEX_FORMAT_POSTING_H

#include "base/buf.h"
#include "base/row_ranges.h"

typedef struct {
    uint64_t file;
    needle__bytes row_ranges; /* empty if `last` is the only one, and was packed */
    needle__bytes covering;
    uint64_t range_count;
    needle__row_range last;
} needle__posting;

/* Reads the piece after *piece, which starts as {0}. False if the bytes are not one. */
bool needle__posting_next(needle__bytes *in, bool covering, needle__posting *posting);

/* Writes the `range_count` runs of a piece. */
void needle__posting_row_ranges(const needle__posting *posting, needle__row_range *out);

/* Appends the runs of a body: at least one. */
void needle__posting_encode(const needle__row_range *row_ranges, size_t count, needle__buf *out);

/* Appends a whole piece. */
bool needle__posting_append(uint64_t step, needle__bytes body, needle__buf *out);

#endif
