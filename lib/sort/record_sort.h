/* An external sort of byte records, within a memory budget.
 *
 * Records are collected in shards, so that several threads can add at once. A shard that fills its part of
 * the budget is sorted and spilled to disk as a run. Draining the sorter merges the runs with the records
 * that are still in memory. */
#ifndef NEEDLE_SORT_RECORD_SORT_H
#define NEEDLE_SORT_RECORD_SORT_H

#include "base/buf.h"
#include "base/control.h"

/* Ordered by `prefix`, then `key`, then `tie`. Sorting is fastest where prefixes differ in their top half. */
typedef struct {
    uint64_t prefix;
    needle__bytes key;
    uint64_t tie;
    needle__bytes value;
} needle__record;

typedef struct needle__sorter needle__sorter;

/* `folder` is that of a needle__spill_buffer, and must outlive the sorter. */
needle_status needle__sorter_open(size_t shards, uint64_t memory_bytes, const char *folder,
                                  needle__sorter **out, needle_error *err);
void needle__sorter_close(needle__sorter *sorter); /* accepts NULL */

/* Copies a record. One thread at a time may use a shard. After a failure the sorter can only be closed. */
needle_status needle__sorter_add(needle__sorter *sorter, size_t shard, const needle__record *record,
                                 needle_error *err);

/* The record lives during the call. */
typedef needle_status (*needle__record_fn)(void *context, const needle__record *record, needle_error *err);

/* Visits every record in order, on the calling thread. Then the sorter can only be closed. */
needle_status needle__sorter_drain(needle__sorter *sorter, needle__record_fn visit, void *context,
                                   const needle__control *control, needle_error *err);

#endif
