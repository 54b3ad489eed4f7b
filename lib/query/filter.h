/* Deciding which decoded rows match a query: those that pass its time bounds, and for which its filter is
 * true. */
#ifndef NEEDLE_QUERY_FILTER_H
#define NEEDLE_QUERY_FILTER_H

#include "query/query_internal.h"

/* Compiles the option `where` against the columns that the caller may see. */
needle_status needle__filter_compile(needle_query *q, needle_error *err);

/* The columns that the filter reads; none if there is no filter. */
needle__columns needle__filter_columns(const needle_query *q);

/* `matches` has a byte for each row of `batch` from `first` on, and this clears those for which the filter is
 * not true. The batch has the columns of `shape`. The lookup fails if the filter fails for a row whose byte
 * is set, because to leave that row out would give an answer that only looks complete. */
needle_status needle__filter_apply(needle_query *q, const needle__shape *shape, const needle__column *batch,
                                   size_t first, uint8_t *matches, needle_error *err);

/* Extends `matches` to all rows of `held`. `timed` says whether those rows have their times. */
needle_status needle__filter_held(needle_query *q, needle__answer *answer, bool timed, needle_error *err);

#endif
