/* Purging a disk cache that no process had open while rows were erased. */
#ifndef NEEDLE_LAKE_STATE_MISSED_ERASURES_H
#define NEEDLE_LAKE_STATE_MISSED_ERASURES_H

#include "lake/state/lake.h"

/* If an erasure has begun or ended since the cache was last purged, drops all that it holds of the lake but
 * for the `clean` parts, which are live and have no mask. After a failure, the next process tries again. */
void needle__lake_purge_missed(needle_lake *lake, const char *const *clean, size_t count,
                               const needle__control *control);

#endif
