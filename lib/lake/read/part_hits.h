/* One query's hold on a managed table: the provider of its schema and its hits. */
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
        *sidecars; /* those that hits point into; in a query of very many parts, most have copies */
    size_t sidecar_count;
    struct needle__view_reading *view; /* where a view's rows come from instead */
    void (*close_view)(struct needle__view_reading *view);
    needle_query *query;
    needle__answer *serves; /* of another query, whose totals get this one's; NULL: none */
} needle__part_hits;

/* Makes a reading the query's provider. The caller then sets its `access`, and describes it. */
needle_status needle__part_hits_new(needle_query *q, needle_lake *lake, needle__part_hits **out,
                                    needle_error *err);
needle_status needle__part_hits_describe(needle_query *q, needle__part_hits *reading, needle_error *err);

/* Some parts, and which of their rows are wanted. */
typedef struct {
    needle__live_part *const *parts;
    size_t part_count;
    const needle__bytes *packing_key; /* NULL: all rows */
    const needle__bytes *lookup_key;  /* NULL: all of the packing key's */
} needle__search;

/* Gives each of the query's answers the hits of its search. */
needle_status needle__part_hits_find(needle_query *q, needle__part_hits *reading,
                                     const needle__search *searches, needle_error *err);

/* The visible rows of a part that have a packing key, and unless it is NULL a lookup key. They live in
 * `arena`. Opens the side object only if the catalog's summary leaves it possible that there are any. */
needle_status needle__part_hits_find_rows(const needle__pinned *pinned, needle__live_part *part,
                                          needle__bytes packing_key, const needle__bytes *lookup_key,
                                          needle__arena *arena, const needle__row_range **row_ranges,
                                          size_t *range_count, const needle__control *control,
                                          needle_error *err);

#endif
