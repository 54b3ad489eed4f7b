/* The sieve reads the filter's columns first, and the time column where zones say too little, so that a query
 * reads its other columns only for the rows that it returns.
 *
 * It works in rounds, and each round is an inner query over the most promising pieces of all answers. The
 * rows that match become pieces of their own, and pruning then drops the unread pieces that can no longer
 * beat them. When no unread piece is left, the rows that remain replace the query's units. Until then those
 * units cover every row that the sieve could come to read. */
#ifndef NEEDLE_QUERY_SELECT_SIEVE_H
#define NEEDLE_QUERY_SELECT_SIEVE_H

#include "query/select/pieces.h"

/* The first is given each answer's pieces. The second then leaves `q->sieve` set only if a sieve pays. */
needle_status needle__sieve_offer(needle_query *q, needle__answer *answer, const needle__pieces *pieces,
                                  needle_error *err);
needle_status needle__sieve_decide(needle_query *q, needle_error *err);

/* Returns the inner query of the sieve's round, or `q` itself if no round is under way. */
needle_query *needle__sieve_round(needle_query *q);

/* Gives that query too, but between rounds it first begins the next, or ends the sieve. */
needle_status needle__sieve_reader(needle_query *q, needle_query **out, needle_error *err);

/* Takes the batch that the round's query has decoded. An empty batch ends the round. */
needle_status needle__sieve_take(needle_query *q, needle_error *err);

void needle__sieve_close(struct needle__sieve *sieve); /* accepts NULL */

#endif
