/* Drives a job. A round plans tasks from the base, runs them side by side, and commits their files as one
 * snapshot. The next round starts from a fresh base.
 *
 * When a round loses to another commit, only the tasks whose inputs that commit touched are thrown away. The
 * others keep their files, and are committed with the next round. */
#ifndef NEEDLE_ICEBERG_REWRITE_ROUNDS_H
#define NEEDLE_ICEBERG_REWRITE_ROUNDS_H

#include "iceberg_rewrite/job.h"

/* What optimizing and erasing do differently. */
typedef struct {
    const char *operation; /* of a snapshot that adds files */
    /* Adds tasks to those that the job has kept. Sets *tidy if a commit is due even without any task, for the
     * sake of the delete files that apply to nothing, or of the entries of files that have left. With
     * neither, the job ends. */
    needle_status (*plan)(void *self, bool *tidy, needle_error *err);
    needle_status (*run)(void *self, needle__ice_task *task, needle__ice_allowance allowance,
                         needle_error *err);
    needle_status (*committed)(void *self, const needle__ice_task *task, needle_error *err);
    void *self;
} needle__ice_strategy;

/* A dry run plans once, and counts the tasks as if they were committed. */
needle_status needle__ice_rounds(needle__ice_job *job, const needle__ice_strategy *strategy,
                                 needle_error *err);

#endif
