/* Several threads reading one scan. Each opens its own query, with the same options on the same commit, so
 * that all have the same units. They then take turns at claiming the next few, and every row goes to one. */
#ifndef NEEDLE_QUERY_SHARED_SCAN_H
#define NEEDLE_QUERY_SHARED_SCAN_H

#include <needle/query.h>
#include <stdatomic.h>
#include <stdbool.h>

/* {0} is a scan that nobody has begun. */
typedef struct needle__shared_scan {
    atomic_size_t next_unit;
    atomic_size_t unit_count;
    _Atomic int64_t spare; /* turns beyond the first, less the threads that have come for them */
} needle__shared_scan;

/* Makes a query that has decoded nothing yield only the rows that it claims. One that cannot be shared, as it
 * is ordered or cut or has no units, is left whole. `shared_scan` must outlive it. */
needle_status needle__shared_scan_join(needle_query *q, needle__shared_scan *shared_scan, needle_error *err);

/* Once the first thread has opened its query: whether one more may, and should. */
static inline bool needle__shared_scan_to_spare(needle__shared_scan *shared_scan)
{
    return atomic_fetch_sub(&shared_scan->spare, 1) > 0;
}

/* Gives a query that has used its units up some more, if it takes turns and any are left. */
bool needle__shared_scan_claim(needle_query *q);

#endif
