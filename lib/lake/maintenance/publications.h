/* The upkeep of published tables. publications.c also has the public needle_lake_publish(). */
#ifndef NEEDLE_LAKE_MAINTENANCE_PUBLICATIONS_H
#define NEEDLE_LAKE_MAINTENANCE_PUBLICATIONS_H

#include "catalog/records.h"
#include "lake/state/lake.h"

/* Garbage collection's share of the work. It publishes each table that has held a removed part since
 * `stalled_ms` or before, expires the snapshots that had a successor by `replaced_ms`, and deletes the
 * metadata of dropped tables. A fault in one table's metadata is only logged. */
needle_status needle__publications_collect(needle_lake *lake, needle__records r, int64_t stalled_ms,
                                           int64_t replaced_ms, needle_error *err);

#endif
