/* Sorts rows that arrive in any order, within a memory budget, and writes them as new parts. Nothing is
 * visible until the parts are committed. Without NEEDLE_WITH_WRITER, opening fails with a message that names
 * that option. */
#ifndef NEEDLE_LAKE_WRITE_STAGING_H
#define NEEDLE_LAKE_WRITE_STAGING_H

#include "lake/write/part_write.h"

typedef struct needle__staging needle__staging;

needle_status needle__staging_open(const needle__part_write_options *opts, needle__staging **out,
                                   needle_error *err);

/* Copies a batch of the table's `stored` that has passed needle__computed_columns_fill_batch(). */
needle_status needle__staging_add(needle__staging *staging, const needle__column *batch, needle_error *err);

/* Sorts and writes the rows, as one sorted run for each partition. The parts live as long as the staging. */
needle_status needle__staging_finish(needle__staging *staging, const needle__part **parts, size_t *count,
                                     needle_error *err);

/* `discard` is as for needle__part_writer_close(). */
void needle__staging_close(needle__staging *staging, bool discard); /* accepts NULL */

#endif
