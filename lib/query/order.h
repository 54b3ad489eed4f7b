/* Filtering decoded rows by the query's time bounds, and sorting them by time. */
#ifndef NEEDLE_QUERY_ORDER_H
#define NEEDLE_QUERY_ORDER_H

#include "query/query_internal.h"

bool needle__order_within_bounds(const needle_query *q, const needle__column *times, size_t row);

/* Appends to `picks` the rows of `held` that pass the time bounds, in the order asked for. */
needle_status needle__order_pick(needle_query *q, needle_error *err);

#endif
