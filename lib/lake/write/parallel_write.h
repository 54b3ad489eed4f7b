/* Writes the partitions of sorted rows on several threads. Writing a small part is mostly waiting for its
 * intent and its two uploads, and the part has too few rows to spread its columns over threads. This file is
 * built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_WRITE_PARALLEL_WRITE_H
#define NEEDLE_LAKE_WRITE_PARALLEL_WRITE_H

#include "lake/write/part_write.h"

typedef struct needle__parallel_write needle__parallel_write;

typedef struct {
    const needle__column *batch; /* the columns of `stored`, and then each row's partition */
    const uint32_t *order;       /* the row numbers in sorted order; NULL if the batch is sorted already */
} needle__sorted_rows;

/* Plans the work. *out is NULL if a single part writer is the better choice. The rows must outlive *out. */
needle_status needle__parallel_write_plan(const needle__part_write_options *opts, needle__sorted_rows rows,
                                          needle__parallel_write **out, needle_error *err);

/* Writes the rows, and gives the parts as needle__part_writer_finish() does. */
needle_status needle__parallel_write_finish(needle__parallel_write *parallel, const needle__part **parts,
                                            size_t *count, needle_error *err);

/* `discard` is as for needle__part_writer_close(). */
void needle__parallel_write_close(needle__parallel_write *parallel, bool discard);

#endif
