/* TOP */
#ifndef NEEDLE_CATALOG_SOURCE_OFFSET_H
#define NEEDLE_CATALOG_SOURCE_OFFSET_H

#include "base/control.h"
#include "catalog/fwd.h"

/* How far a table has read one partition of a source, such as a Kafka topic. */
typedef struct {
    const char *source;
    int32_t partition;
    int64_t epoch; /* rises each time that a worker claims the partition */
    int64_t from;  /* the next offset as stored now; -1: none yet */
    int64_t to;
    int64_t last_offset; /* of the last event before `to`; -1: not known */
    int64_t last_mark;   /* by which that event is recognized */
} needle__source_offset;

/* Takes a partition of a source over, which fences every earlier claim. Sets all from `epoch` on, but `to`.
 */
needle_status needle__source_offset_claim(needle__catalog *catalog, int64_t table_id,
                                          needle__source_offset *offset, const needle__control *control,
                                          needle_error *err);

#endif
