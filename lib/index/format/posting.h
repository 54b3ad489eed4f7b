/* The stored form of one posting. A posting is the row ranges of one key in one file, and the value that a
 * table of postings (postings.h) holds for a key is a series of them.
 *
 * A posting starts with a varint of twice the step, which is its file's number less that of the posting
 * before. Its body follows: the row ranges, and then, in a table with covering values, the size of those
 * values and the values. A row range is a varint of (gap << 2 | more ranges follow << 1 | longer than one
 * row), where the gap is the number of rows since the end of the range before. A longer range adds a
 * varint of its rows less two. The commonest posting has one short range, and packs its step and that
 * range into an odd 32-bit word.
 *
 * A key may have several postings for one file, in rising order of rows, so that neither building nor
 * merging ever holds all rows of a key in memory. */
#ifndef NEEDLE_INDEX_FORMAT_POSTING_H
#define NEEDLE_INDEX_FORMAT_POSTING_H

#include "base/buf.h"
#include "base/row_ranges.h"

/* A posting that has been read. It borrows from the stored bytes. */
typedef struct {
    uint64_t file;
    needle__bytes row_ranges; /* encoded; empty if `last` is the only range and was packed */
    needle__bytes covering;
    uint64_t range_count;
    needle__row_range last;
} needle__posting;

/* Reads the posting that follows *posting, which starts as {0}. False if the bytes are not a posting. */
bool needle__posting_next(needle__bytes *in, bool covering, needle__posting *posting);

/* Decodes all `range_count` row ranges of a posting into `out`. */
void needle__posting_row_ranges(const needle__posting *posting, needle__row_range *out);

/* Appends the row ranges of a body, which must be in order. A body needs at least one range. */
void needle__posting_encode(const needle__row_range *row_ranges, size_t count, needle__buf *out);

/* The number of rows in a body. */
uint64_t needle__posting_body_rows(needle__bytes body);

/* Appends a whole posting: the step to its file, and its body. False when out of memory. */
bool needle__posting_append(uint64_t step, needle__bytes body, needle__buf *out);

#endif
