/* Covering values of the files that straddle a query's time bounds.
 *
 * The index knows only the values of all of a key's rows in a file. For a file that has rows on both sides of
 * a bound, they are counted again from the rows within it. That happens in passing while the query filters
 * those rows. If it does not read them all, or not the aggregates' columns, a second query reads them when a
 * report asks. */
#ifndef NEEDLE_QUERY_RECOUNT_H
#define NEEDLE_QUERY_RECOUNT_H
#include "query/query_internal.h"

/* Reads what is still needed to recount an answer's files. */
needle_status needle__recount_finish(needle_query *q, needle__answer *answer, needle_error *err);

/* After that: a hit whose `rows` and `covering` are those within the bounds. It may have no rows. */
needle__hit needle__recount_hit(const needle_query *q, const needle__answer *answer, size_t number);

#endif
