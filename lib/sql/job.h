/* The library's state for one query. Every member lives until the query returns. */
#ifndef NEEDLE_SQL_JOB_H
#define NEEDLE_SQL_JOB_H

#include "sql/params.h"
#include "sql/visible_tables.h"

typedef struct {
    needle_text sql; /* valid UTF-8 with no NUL */
    needle__sql_params params;
    uint64_t memory_bytes;   /* UINT64_MAX: no limit */
    needle__control control; /* the deadline and the caller's hooks */
    needle__visible_tables visible;
    needle_sql_result *result;
} needle__sql_job;

/* Runs the job in a worker process, and fills its result. A mistake in the statement is NEEDLE_EINVAL, too
 * much memory NEEDLE_ELIMIT, the death of the worker NEEDLE_EIO, and a stop what needle__control_check()
 * says. */
needle_status needle__sql_run(needle__sql_job *job, needle_error *err);

#endif
