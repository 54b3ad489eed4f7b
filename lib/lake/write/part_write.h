/* Writing sorted rows as new parts: for each an intent, then the Parquet file in the default lookup layout,
 * then its side object. Nothing is visible until the caller commits them. Built only with NEEDLE_WITH_WRITER.
 */
#ifndef NEEDLE_LAKE_WRITE_PART_WRITE_H
#define NEEDLE_LAKE_WRITE_PART_WRITE_H

#include "lake/state/lake.h"
#include "sort/order.h"

/* The order of rows inside a partition: packing key, lookup key, sort key. Its paths lead into `stored`. */
needle_status needle__part_write_order(const needle__table_def *table, needle__arena *arena,
                                       needle__row_order *out, needle_error *err);

/* The time column of a batch of `stored`, or NULL if the table has none; and from it, a row's partition. */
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

/* Adds rows of `stored`, all of one partition, that go on in order. Another partition starts another part. */
needle_status needle__part_writer_add(needle__part_writer *writer, int64_t partition,
                                      const needle__column *batch, needle_error *err);

/* The size of the row groups of the current part that have been written. */
uint64_t needle__part_writer_bytes(const needle__part_writer *writer);

/* Ends the current part, if it has rows. */
needle_status needle__part_writer_cut(needle__part_writer *writer, needle_error *err);

/* Ends it too, and gives all parts so far, ready for a needle__commit. They live as long as the writer. */
needle_status needle__part_writer_finish(needle__part_writer *writer, const needle__part **parts,
                                         size_t *count, needle_error *err);

/* With `discard`, removes the objects: only when it is certain that no commit names them. */
void needle__part_writer_close(needle__part_writer *writer, bool discard); /* accepts NULL */

#endif
