/* Filtering decoded rows by the query's time bounds, and sorting them by time. */
#ifndef NEEDLE_QUERY_ORDER_H
#define NEEDLE_QUERY_ORDER_H

#include "query/query_internal.h"

/* Whether one decoded row passes the query's time bounds. */
bool needle__order_within_bounds(const needle_query *q, const needle__column *times, size_t row);

/* Sets `picks` to the rows of `held` that pass the time bounds, in the order that was asked for. */
needle_status needle__order_pick(needle_query *q, needle_error *err);

#endif
