/* What a caller needs to join a batch's rows to its keys: a column that gives the position of each row's
 * key, and a row of nulls for each key that has no rows. Both are added to a batch after it is decoded. */
#ifndef NEEDLE_QUERY_JOIN_H
#define NEEDLE_QUERY_JOIN_H

#include "query/query_internal.h"

/* Sets `q->join` if the options ask for either. The shape must be set. */
needle_status needle__join_init(needle_query *q, needle_error *err);

/* Gives `out` the shape's `output` for its schema again, before more rows are decoded into it. */
void needle__join_begin_batch(needle_query *q);

/* Completes `out` and `answer_rows`. */
needle_status needle__join_end_batch(needle_query *q, needle_error *err);

#endif
