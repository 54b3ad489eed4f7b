/* Recounting the covering values of files that straddle a query's time bounds, and of all files if it has a
 * filter.
 *
 * The index knows only the values for all of a key's rows in a file. If a file has such rows on both sides
 * of a bound, the values are computed again from the rows that match. That happens in passing while
 * the query filters those rows (recount_rows.h). If the query does not read all those rows, or does not
 * read the aggregates' columns, a second query reads them when the values are asked for. */
#ifndef NEEDLE_QUERY_RECOUNT_H
#define NEEDLE_QUERY_RECOUNT_H

#include "query/query_internal.h"

/* Whether a limit or a cursor has spared the query from filtering some of an answer's rows. To count those
 * would cost all that was saved, so the answer has no covering values. */
bool needle__recount_withheld(const needle_query *q, const needle__answer *answer);

/* Reads what is still needed to recount an answer's files. */
needle_status needle__recount_finish(needle_query *q, needle__answer *answer, needle_error *err);

/* After needle__recount_finish(), gives a copy of a hit whose `rows` and `covering` count only the rows
 * that match. The copy may have no rows. */
needle__hit needle__recount_hit(const needle_query *q, const needle__answer *answer, size_t number);

#endif
