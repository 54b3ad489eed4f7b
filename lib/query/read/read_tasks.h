/* Sharing the decoding of some files' rows with helper threads. Each leaf of each file is a task, and the
 * tasks that the file maps show to be longest start first, so that the threads end at about the same time. */
#ifndef NEEDLE_QUERY_READ_READ_TASKS_H
#define NEEDLE_QUERY_READ_READ_TASKS_H

#include "query/read/read_column.h"

enum { NEEDLE__WORTH_SHARING_NS = 90000 }; /* less than this is not worth the waking of a helper */

/* The rows of one file, and the batch that takes them. */
typedef struct {
    needle__reader_request request;
    needle__column *batch;
} needle__file_read;

/* The estimated time of some tasks. Other threads can save at most the difference. */
typedef struct {
    uint64_t total_ns;
    uint64_t longest_ns;
} needle__task_costs;

/* Lists the tasks of some reads in the reader. The reads have one shape, and their files one schema. Out of
 * memory, the costs are 0. */
needle__task_costs needle__read_tasks_list(needle__reader *reader, const needle__file_read *reads,
                                           size_t count);

/* Runs the tasks that were last listed, for the same reads, whose inputs must be concurrent. The caller
 * commits the batches, or truncates them. */
needle_status needle__read_tasks_run(needle__reader *reader, const needle__file_read *reads, size_t count,
                                     needle_error *err);

#endif
