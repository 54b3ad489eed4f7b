/* The scans that a worker has open: the library's side of OPEN and FETCH. Any number of threads may call at
 * once, and no sequence of messages can make two of them use one cursor. */
#ifndef NEEDLE_SQL_CURSORS_H
#define NEEDLE_SQL_CURSORS_H

#include "sql/job.h"
#include "sql/pool.h"

struct needle__sql_cursor;

typedef struct {
    needle__sql_job *job;
    pthread_mutex_t lock; /* guards the rest, and whether each cursor is busy */
    pthread_cond_t released;
    struct needle__open_scan **scans; /* by the worker's number; NULL: none */
    size_t scan_count, scan_capacity;
    uint64_t held_bytes; /* about what the open scans take, which the query's memory limit also bounds */
} needle__cursors;

/* Gives the number of shares that the scan has work for, which is at most `most_shares`. */
needle_status needle__cursors_open(needle__cursors *cursors, needle__bytes request, size_t most_shares,
                                   size_t *shares, needle_error *err);

/* Appends the body of the reply. After a success the caller sends that, and then gives *out, and how that
 * went, to the next call, which decodes the following batch while the worker is busy with this one. */
needle_status needle__cursors_fetch(needle__cursors *cursors, needle__bytes request,
                                    const needle__worker *worker, needle__buf *reply,
                                    struct needle__sql_cursor **out, needle_error *err);
needle_status needle__cursors_go_on(needle__cursors *cursors, struct needle__sql_cursor *c,
                                    needle_status sent, needle_error *err);

/* Follows the reply to an OPEN. Reads the first batch of a small scan while the worker plans its query. */
void needle__cursors_read_first(needle__cursors *cursors);

void needle__cursors_release(needle__cursors *cursors);

#endif
