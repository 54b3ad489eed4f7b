/* Turning hits into units. This leaves out all that the index alone shows to be unwanted: files outside
 * the time bounds, and rows before the offset or after the limit.
 *
 * Hits are taken in groups whose rows are output together. In stored order each hit is a group of its own.
 * When sorting, hits whose times overlap form a group, so that only one group's rows are held at a time. */
#ifndef NEEDLE_QUERY_SELECT_H
#define NEEDLE_QUERY_SELECT_H

#include "query/query_internal.h"

/* Makes the units from the hits of all answers. */
needle_status needle__query_select(needle_query *q, needle_error *err);

/* Whether rows with times within these milliseconds may pass the query's time bounds. */
bool needle__query_may_match(const needle_query *q, int64_t min_ms, int64_t max_ms);

/* Whether the index alone shows that all rows of a hit pass the query's time bounds. */
bool needle__query_all_match(const needle_query *q, const needle__hit *hit);

#endif
