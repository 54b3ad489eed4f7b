/* Writes the rows of a task as data files of the table. A file starts with its first row, so none is empty.
 */
#ifndef NEEDLE_ICEBERG_REWRITE_OUTPUT_H
#define NEEDLE_ICEBERG_REWRITE_OUTPUT_H

#include "iceberg_rewrite/job.h"
#include "iceberg_rewrite/metrics.h"
#include "prepare/sorted_file.h"

/* The caller sets the first six members, and zeroes the rest. It must not move while a file is open. */
typedef struct {
    needle__ice_job *job;
    needle__ice_task *task;
    needle__ice_allowance allowance;
    needle__row_order order; /* of the rows, in the base's schema */
    size_t key_count;        /* of its columns; with a key, the files have the layout "row-groups" */
    int64_t sort_order_id;

    needle__source_file described; /* the open file's URI and partition values */
    needle__sorted_file file;
    needle__ice_metrics metrics;
} needle__ice_output;

needle_status needle__ice_output_add(needle__ice_output *output, const needle__column *batch,
                                     needle_error *err);

/* The bytes of the open file so far. */
uint64_t needle__ice_output_bytes(const needle__ice_output *output);

/* Finishes the open file, if there is one. More rows start another. */
needle_status needle__ice_output_finish(needle__ice_output *output, needle_error *err);

/* Discards a file that was not finished. */
void needle__ice_output_close(needle__ice_output *output);

#endif
