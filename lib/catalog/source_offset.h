/* The offsets that record how far a table has read a source, such as a Kafka topic. A commit moves them
 * atomically with the rows that it adds. */
#ifndef NEEDLE_CATALOG_SOURCE_OFFSET_H
#define NEEDLE_CATALOG_SOURCE_OFFSET_H

#include "base/control.h"
#include "catalog/fwd.h"

/* The offset in one partition of the source. */
typedef struct {
    const char *source;
    int32_t partition;
    int64_t epoch; /* rises each time that a worker claims the partition */
    int64_t from;  /* the next offset to read, as stored now; -1 if there is none yet */
    int64_t to;
    int64_t last_offset; /* the offset of the last event before `to`; -1 if it is not known */
    int64_t last_mark;   /* a fingerprint by which that event is recognized */
} needle__source_offset;

/* Claims a partition of a source, which fences every earlier claim. It sets `epoch`, `from`, `last_offset`
 * and `last_mark`. */
needle_status needle__source_offset_claim(needle__catalog *catalog, int64_t table_id,
                                          needle__source_offset *offset, const needle__control *control,
                                          needle_error *err);

#endif
