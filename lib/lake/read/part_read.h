/* Reads the rows of live parts for compaction, salvage and views. It uses the same engine as a lookup, so
 * masks, schema changes and computed columns are all applied. */
#ifndef NEEDLE_LAKE_READ_PART_READ_H
#define NEEDLE_LAKE_READ_PART_READ_H

#include "column/arrow.h"
#include "lake/state/lake.h"
#include "lake/state/pin.h"
#include "query/query.h"

typedef struct {
    /* NULL selects the table's `stored` columns; a view's columns must be among those. */
    const char *const *columns;
    size_t column_count;
    const needle__bytes *packing_key; /* NULL: all rows */
    size_t memory_bytes;              /* the memory to stay near; 0 selects that of a lookup */
    const needle__control *control;   /* copied */
    const needle__bytes *lookup_key;  /* NULL: all of the packing key's */
    /* If given, the read is part of this answer's query: it uses the cache, and adds to the answer's totals.
     */
    needle__answer *serves;
    /* If given, the rows of this hit are read instead of any part's. What the hit points to must outlive the
     * result. */
    const needle__hit *hit;
} needle__part_read_options;

/* Gives the visible rows of some pinned parts, one part after another. The result holds its own references,
 * and bypasses the block cache unless `serves` is set. The caller calls out->close. */
needle_status needle__part_read_open(const needle__pinned *pinned, needle__live_part *const *parts,
                                     size_t count, const needle__part_read_options *opts,
                                     needle__batches *out, needle_error *err);

#endif
