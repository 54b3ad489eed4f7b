/* Reading live parts, through the same engine as any lookup: masks, schema changes and computed columns are
 * all applied. */
#ifndef NEEDLE_LAKE_READ_PART_READ_H
#define NEEDLE_LAKE_READ_PART_READ_H

#include "column/arrow.h"
#include "lake/state/lake.h"
#include "lake/state/pin.h"
#include "query/query.h"

typedef struct {
    const char *const *columns; /* NULL: those of the table's `stored`; of a view, always among them */
    size_t column_count;
    const needle__bytes *packing_key; /* NULL: all rows */
    size_t memory_bytes;              /* to stay near; 0: as for a lookup */
    const needle__control *control;   /* copied */
    const needle__bytes *lookup_key;  /* NULL: all of the packing key's */
    /* If given, the read is part of this answer's query: it uses the cache, and adds to the answer's totals.
     */
    needle__answer *serves;
    /* If given, these rows are read instead of any part's. What it points to must outlive the result. */
    const needle__hit *hit;
} needle__part_read_options;

/* The visible rows of some pinned parts, one part after another. The result holds its own references, and
 * leaves the block cache alone. The caller calls out->close. */
needle_status needle__part_read_open(const needle__pinned *pinned, needle__live_part *const *parts,
                                     size_t count, const needle__part_read_options *opts,
                                     needle__batches *out, needle_error *err);

#endif
