/* Writing the partitions of sorted rows on several threads. A small part costs mostly waiting, for its intent
 * and its two uploads, and has too few rows to spread its columns over threads. Built only with
 * NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_WRITE_PARALLEL_WRITE_H
#define NEEDLE_LAKE_WRITE_PARALLEL_WRITE_H

#include "lake/write/part_write.h"

typedef struct needle__parallel_write needle__parallel_write;

typedef struct {
    const needle__column *batch; /* the columns of `stored`, and then each row's partition */
    const uint32_t *order;       /* NULL: as they stand */
} needle__sorted_rows;

/* *out is NULL where one writer is the better choice. The rows must outlive it. */
needle_status needle__parallel_write_plan(const needle__part_write_options *opts, needle__sorted_rows rows,
                                          needle__parallel_write **out, needle_error *err);

/* As needle__part_writer_finish(). */
needle_status needle__parallel_write_finish(needle__parallel_write *parallel, const needle__part **parts,
                                            size_t *count, needle_error *err);

/* As needle__part_writer_close(). */
void needle__parallel_write_close(needle__parallel_write *parallel, bool discard);

#endif
