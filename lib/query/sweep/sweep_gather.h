/* Copying chosen rows of a sweep's pass into another batch, column by column on idle cores. */
#ifndef NEEDLE_QUERY_SWEEP_SWEEP_GATHER_H
#define NEEDLE_QUERY_SWEEP_SWEEP_GATHER_H

#include "query/query_internal.h"

typedef struct {
    const needle__column *from; /* rows of the pass */
    const uint32_t *places;     /* those to copy */
    size_t rows;
    /* The pass gives all rows of a file the same key. The keys of these units, which own the rows in this
     * order, take its place. Without units, nulls do. */
    const needle__unit *units;
    size_t unit_count;
} needle__gather;

/* Appends the rows to a batch that has the first columns of the pass, or all of them. After a failure other
 * than NEEDLE_ENOMEM the batch is as it was. */
needle_status needle__sweep_gather(const needle_query *pass, needle__gather rows, needle__column *batch,
                                   needle_error *err);

#endif
