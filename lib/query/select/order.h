/* Picking the held rows that a query returns, in the order asked for. Rows of equal time keep their stored
 * order, but for the long ties that position.h describes. */
#ifndef NEEDLE_QUERY_SELECT_ORDER_H
#define NEEDLE_QUERY_SELECT_ORDER_H

#include "query/query_internal.h"

/* Sets `picks` to the rows of `held` that match and that no earlier page has passed, and makes them the next
 * to be output. `slice` gave the last of the held rows, and is NULL if the provider derives rows. */
needle_status needle__order_pick(needle_query *q, needle__answer *answer, const needle__unit *slice,
                                 needle_error *err);

/* While more rows are to come, drops the held rows that can no longer be among the first. */
needle_status needle__order_trim(needle_query *q, needle__answer *answer, needle_error *err);

/* Takes the place of both functions after the provider has derived rows. It may set *ended, if no later row
 * is needed. */
needle_status needle__order_derived(needle_query *q, needle__answer *answer, bool *ended, needle_error *err);

#endif
