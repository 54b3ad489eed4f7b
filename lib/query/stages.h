/* The public stages of a query that follow the lookup (plan, fetch, decode and stream), and the call that
 * runs them all. */
#ifndef NEEDLE_QUERY_STAGES_H
#define NEEDLE_QUERY_STAGES_H

#include "column/arrow.h"
#include "query/query_internal.h"

/* Gives the query's rows as batches. Closing the batches closes the query. */
needle__batches needle__query_batches(needle_query *q);

#endif
