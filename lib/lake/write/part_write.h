/* Writes sorted rows as new parts. For each part it records an intent, writes the Parquet file in the default
 * lookup layout, and then writes the sidecar. Nothing is visible until the caller commits the parts. This
 * file is built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_WRITE_PART_WRITE_H
#define NEEDLE_LAKE_WRITE_PART_WRITE_H

#include "lake/state/lake.h"
#include "sort/order.h"

/* Gives the order of rows inside a partition: by packing key, then lookup key, then sort key. The order's
 * paths lead into the table's `stored` columns. */
needle_status needle__part_write_order(const needle__table_def *table, needle__arena *arena,
                                       needle__row_order *out, needle_error *err);

/* These give the time column of a batch of `stored` columns, which is NULL if the table has none, and the
 * partition of one of its rows. */
const needle__column *needle__part_write_times(const needle__table_def *table, const needle__column *batch);
int64_t needle__part_write_partition(const needle__table_def *table, const needle__column *times, size_t row);

typedef struct needle__part_writer needle__part_writer;

/* All that this points to must outlive the writer. */
typedef struct {
    needle_lake *lake;
    const needle__table_def *table;
    int32_t level;
    size_t memory_bytes;
    size_t threads;
    const needle__control *control;
    uint64_t base_seq; /* for a rewrite: the state that the rows are read from */
} needle__part_write_options;

needle_status needle__part_writer_open(const needle__part_write_options *opts, needle__part_writer **out,
                                       needle_error *err);

/* Adds a batch of `stored` columns. Its rows must all be in `partition`, and must continue the order of the
 * rows before. A new partition starts a new part. */
needle_status needle__part_writer_add(needle__part_writer *writer, int64_t partition,
                                      const needle__column *batch, needle_error *err);

/* Returns the bytes of the current part's row groups that have been written so far. */
uint64_t needle__part_writer_bytes(const needle__part_writer *writer);

/* Ends the current part, if it has rows. */
needle_status needle__part_writer_cut(needle__part_writer *writer, needle_error *err);

/* Ends the current part, and gives all parts so far, ready for a needle__commit. They live as long as the
 * writer. */
needle_status needle__part_writer_finish(needle__part_writer *writer, const needle__part **parts,
                                         size_t *count, needle_error *err);

/* With `discard`, the parts' objects are deleted. Set it only when it is certain that no commit names the
 * parts. */
void needle__part_writer_close(needle__part_writer *writer, bool discard); /* accepts NULL */

#endif
