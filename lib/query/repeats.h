/* Finding the hits of a key once, however often a batch asks for it. In a point-in-time join the same key
 * comes with many times, and a copy of its row ranges for each would outweigh the answer. */
#ifndef NEEDLE_QUERY_REPEATS_H
#define NEEDLE_QUERY_REPEATS_H

#include "query/query_internal.h"

/* Sets `repeats` in each answer whose key, as typed, an earlier answer has. */
needle_status needle__repeats_mark(needle_query *q, needle_error *err);

/* Gives each such answer the hits of that earlier answer. They share their row ranges. */
needle_status needle__repeats_share_hits(needle_query *q, needle_error *err);

#endif
