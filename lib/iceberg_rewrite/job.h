/* A job is one call that optimizes a table or erases keys from it. It works in rounds (rounds.h). Each round
 * plans tasks from a base, and a task rewrites some data files of one partition. */
#ifndef NEEDLE_ICEBERG_REWRITE_JOB_H
#define NEEDLE_ICEBERG_REWRITE_JOB_H

#include <needle/iceberg_rewrite.h>

#include "base/system.h"
#include "column/key.h"
#include "iceberg_rewrite/base.h"
#include "index/build/update.h"
#include "sort/order.h"

/* A task outlives its base for as long as its inputs keep their fingerprints. */
typedef struct {
    needle__arena arena;
    needle__bytes partition;
    const char **paths; /* of its inputs */
    uint64_t *fingerprints;
    size_t input_count;
    uint64_t input_bytes, input_rows;

    bool done;
    needle__buf outputs; /* needle__ice_file: each is listed before its first byte is written */
    uint64_t rows_erased, spilled_bytes;
} needle__ice_task;

/* What a task may use. */
typedef struct {
    size_t memory_bytes;
    size_t threads;
} needle__ice_allowance;

typedef struct {
    needle__arena arena;
    const needle_iceberg_table *table;
    needle_index_spec spec;
    needle_iceberg_rewrite_options opts; /* with the defaults filled in */
    needle__control control;
    needle_store *store;
    uint64_t started_ns;

    needle__ice_base base;
    const char *table_id;
    /* The key columns, and then the time column if there is one. They are followed by id from base to base.
     */
    int32_t order_ids[NEEDLE__MAX_KEY_PARTS + 1];
    needle__row_order order; /* in the base's schema */
    size_t key_count;

    needle__ice_task *tasks;
    size_t task_count, task_capacity;

    /* With an index, the written files become a checkpoint, which spares the next build their scan. */
    needle__update *update;
    needle__source *index_source;
    atomic_uint_fast64_t indexed_files;

    pthread_mutex_t progress_lock;
    uint64_t progress, progress_total;

    int64_t snapshot_id; /* of the last commit */
    uint64_t commits, conflicts;
    uint64_t files_rewritten, bytes_rewritten, files_written, bytes_written, rows_written;
    uint64_t delete_files_dropped, rows_erased, spilled_bytes;
} needle__ice_job;

static inline bool needle__ice_job_is_dry(const needle__ice_job *job)
{
    return job->opts.flags & NEEDLE_ICEBERG_DRY_RUN;
}

/* Checks the caller's arguments, and opens the first base. With `by_time`, the order ends in the time column.
 * Close the job after a failure too. */
needle_status needle__ice_job_open(needle__ice_job *job, const needle_iceberg_table *table,
                                   const needle_index_spec *spec, const needle_iceberg_rewrite_options *opts,
                                   bool by_time, needle_error *err);

/* Removes the outputs of tasks that were not committed. */
void needle__ice_job_close(needle__ice_job *job);

/* Replaces the base by the table as it is now. */
needle_status needle__ice_job_reload(needle__ice_job *job, needle_error *err);

/* Takes the index's lock, and checks that `spec`, which may be NULL, suits the index and the table. */
needle_status needle__ice_job_open_index(needle__ice_job *job, const needle_index_spec *spec,
                                         needle_error *err);

/* Adds a task for inputs of one partition. */
needle_status needle__ice_job_add_task(needle__ice_job *job, const needle__ice_input *const *inputs,
                                       size_t count, needle_error *err);

static inline needle__ice_file *needle__ice_task_outputs(const needle__ice_task *task, size_t *count)
{
    *count = task->outputs.size / sizeof(needle__ice_file);
    return (needle__ice_file *)(void *)task->outputs.data;
}

/* Releases a task. Pass `remove` only if no commit can ever name its outputs. */
void needle__ice_task_release(const needle__ice_job *job, needle__ice_task *task, bool remove);

/* Any thread may report that it has done `units` more of the job's `progress_total`. */
void needle__ice_job_advance(needle__ice_job *job, const char *stage, uint64_t units);

/* Opens a report with the members that both kinds of job have. */
void needle__ice_job_describe(const needle__ice_job *job, needle__buf *json);

/* Brings the index up to date, if one was opened, and closes the report. */
needle_status needle__ice_job_conclude(needle__ice_job *job, const needle_index_spec *spec, needle__buf *json,
                                       needle_error *err);

#endif
