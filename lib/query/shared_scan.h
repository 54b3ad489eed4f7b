/* A shared scan, in which several threads read one result. Each thread opens its own query, with the same
 * options on the same commit, so that all queries have the same units. Each then claims the next few units
 * whenever it needs work, and so every row goes to exactly one thread. */
#ifndef NEEDLE_QUERY_SHARED_SCAN_H
#define NEEDLE_QUERY_SHARED_SCAN_H

#include <stdatomic.h>
#include <stdbool.h>

#include <needle/query.h>

/* {0} is a scan that nobody has begun. */
typedef struct needle__shared_scan {
    atomic_size_t next_unit;
    atomic_size_t unit_count;
    _Atomic int64_t spare; /* claims beyond the first, less the threads that have come for them */
} needle__shared_scan;

/* Makes a query that has decoded nothing yield only the rows that it claims. A query cannot be shared if
 * it is ordered, has an offset or a limit, or has no units; such a query is left whole. `shared_scan` must
 * outlive the query. */
needle_status needle__shared_scan_join(needle_query *q, needle__shared_scan *shared_scan, needle_error *err);

/* Whether the scan has work for one more thread. Call it after the first thread has opened its query. */
static inline bool needle__shared_scan_to_spare(needle__shared_scan *shared_scan)
{
    return atomic_fetch_sub(&shared_scan->spare, 1) > 0;
}

/* Gives more units to a query that has decoded all that it claimed. False if none are left, or if the
 * query is not in a shared scan. */
bool needle__shared_scan_claim(needle_query *q);

#endif
