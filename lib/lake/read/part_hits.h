/* Supplies a query with a managed table's schema and hits. A hit is a file with the row ranges that are
 * wanted from it. Part stats rule parts out first, then the sidecars give row ranges, and masks are
 * subtracted from those. */
#ifndef NEEDLE_LAKE_READ_PART_HITS_H
#define NEEDLE_LAKE_READ_PART_HITS_H

#include "lake/read/access.h"
#include "lake/state/sidecar.h"
#include "query/query.h"

typedef struct {
    needle__access access;
    needle__table table;
    needle__path key_path;
    needle__path time_path;
    needle__constant tenant;
    needle__sidecar *
        /* The sidecars that hits point into; in a query of very many parts, most hits hold copies instead. */
        *sidecars;
    size_t sidecar_count;
    struct needle__view_reading *view; /* set for a view, whose rows are computed instead */
    void (*close_view)(struct needle__view_reading *view);
    needle_query *query;
    needle__answer *serves; /* another query's answer, whose totals include this query's; may be NULL */
} needle__part_hits;

/* Creates the query's provider. The caller then sets its `access`, and calls needle__part_hits_describe(). */
needle_status needle__part_hits_new(needle_query *q, needle_lake *lake, needle__part_hits **out,
                                    needle_error *err);
needle_status needle__part_hits_describe(needle_query *q, needle__part_hits *reading, needle_error *err);

/* Some parts, and which of their rows are wanted. */
typedef struct {
    needle__live_part *const *parts;
    size_t part_count;
    const needle__bytes *packing_key; /* NULL: all rows */
    const needle__bytes *lookup_key;  /* NULL: all of the packing key's */
    /* NULL, or of those rows only the ones in which this dimension has a value in `interval`. The hit of a
     * part whose sidecar lacks the dimension has them all, and is `unconfirmed`. */
    const needle__dimension *dimension;
    const needle__key_interval *interval;
} needle__search;

/* Gives each of the query's answers the hits of its search. */
needle_status needle__part_hits_find(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, needle_error *err);

/* Finds the visible rows of a part that have this packing key and, unless `lookup_key` is NULL, this lookup
 * key. The row ranges live in `arena`. The sidecar is opened only if the part stats allow such rows. */
needle_status needle__part_hits_find_rows(const needle__pinned *pinned, needle__live_part *part,
                                          needle__bytes packing_key, const needle__bytes *lookup_key,
                                          needle__arena *arena, const needle__row_range **row_ranges,
                                          size_t *range_count, const needle__control *control,
                                          needle_error *err);

#endif
