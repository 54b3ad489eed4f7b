/* The form of an entry of the row cache, in memory and on disk. An entry holds decoded values of one version
 * of one file. It is a series of pieces, and a piece holds some columns of some rows:
 *
 *     u32 size of the piece, u32 rows, u32 count of row ranges, u32 count of columns
 *     the row ranges, by row numbers of the file
 *     for each column: u64 tag, u64 offset of its values in the piece
 *     for each column: u32 length, u32 count of nulls, its buffers in Arrow's layout, and its children
 *
 * Each part starts at a multiple of 8 bytes, and numbers are in the machine's byte order. A tag stands for
 * where a column's values came from and for their type. Readers check every bound, so any bytes are safe to
 * read, provided that they are aligned and that NEEDLE__BUF_SLACK readable bytes follow them. */
#ifndef NEEDLE_QUERY_CACHE_ROW_ENTRY_H
#define NEEDLE_QUERY_CACHE_ROW_ENTRY_H

#include "base/row_ranges.h"
#include "column/column.h"

enum {
    NEEDLE__ROW_ENTRY_FORMAT = 2,
    NEEDLE__MOST_PIECES = 256 /* readers ignore any further pieces */
};

/* Some columns of some rows. The tags are those of the first columns of a batch. */
typedef struct {
    needle__row_ranges rows;
    const uint64_t *tags;
    size_t tag_count;
} needle__row_selection;

/* Appends a piece with the batch's rows from `first` on, which are those of `what`. If the entry would then
 * exceed `limit` bytes, or memory runs out, it leaves the entry as it was and returns false. */
bool needle__row_entry_add(needle__buf *entry, const needle__row_selection *what, const needle__column *batch,
                           size_t first, size_t limit);

/* Appends those pieces of an older entry that `entry` does not make needless, as far as `limit` allows. */
void needle__row_entry_merge(needle__buf *entry, needle__bytes older, size_t limit);

/* Whether every row of `what` is in a piece that has all its columns. */
bool needle__row_entry_covers(needle__bytes entry, const needle__row_selection *what);

/* Appends the values of `what` to the batch's first columns, and leaves it to the caller to commit the rows
 * or to truncate the batch. NEEDLE_ENOTFOUND, with no message, if the entry lacks some or is damaged. */
needle_status needle__row_entry_read(needle__bytes entry, const needle__row_selection *what,
                                     needle__column *batch, needle_error *err);

#endif
