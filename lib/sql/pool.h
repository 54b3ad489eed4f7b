/* The pool of SQL worker processes.
 *
 * A worker belongs for life to the owner of its first query. An owner is one scope, on one lake or set of
 * indexes, with one memory limit. So only that owner can see what a query leaves in the worker, even in freed
 * memory. Between queries the worker waits in the pool. A new owner gets a spare worker, which was forked
 * ahead of time and has seen no query. */
#ifndef NEEDLE_SQL_POOL_H
#define NEEDLE_SQL_POOL_H

#include "sql/wire.h"

typedef struct {
    char *owner; /* NULL: a spare */
    int pidfd;   /* -1 until it has said hello */
    int lanes[NEEDLE__WIRE_MOST_LANES];
    size_t lane_count;
    uint8_t *slots; /* shared memory; NULL until it is widened */
    size_t slot_count;
    uint64_t generation; /* of the pool */
} needle__worker;

/* Forks a spare, unless there is one. */
void needle__pool_warm(void);

/* For tests that count descriptors: retires every worker that is waiting. */
void needle__pool_empty(void);

/* Hands the QUERY message to a worker of `owner`, and returns once that has STARTED. A worker that died while
 * it waited is passed over. The caller gives *out to one of the next two. */
needle_status needle__pool_start(const char *owner, const needle__buf *query, const needle__control *control,
                                 needle__worker **out, needle_error *err);

/* Keeps a worker whose query is DONE. */
void needle__pool_keep(needle__worker *worker);

/* Kills a worker, and frees it. */
void needle__worker_retire(needle__worker *worker);

/* Kills a worker, so that whoever waits on one of its lanes returns. */
void needle__worker_kill(const needle__worker *worker);

/* Gives a worker that waits for a REPLY on its only lane its shared memory, and a lane for each core. */
needle_status needle__worker_widen(needle__worker *worker, const needle__control *control, needle_error *err);

#endif
