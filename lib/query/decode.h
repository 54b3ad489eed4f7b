/* Decoding a query's units into batches. Rows that need no filter, sort or cut are decoded straight into
 * the batch. Other rows are first held, and the wanted ones are then picked from there. */
#ifndef NEEDLE_QUERY_DECODE_H
#define NEEDLE_QUERY_DECODE_H

#include "query/query_internal.h"

/* Fills `out` and `answer_rows` with the next batch, or leaves them empty at the end. NEEDLE__NEED_MORE if it
 * has to wait for a wave. */
needle_status needle__query_decode(needle_query *q, needle_error *err);

/* Likewise, but it reads whatever it needs. */
needle_status needle__query_advance(needle_query *q, needle_error *err);

/* Reads the first batch now, if the result is small, and sets it aside for the first call of those two. */
needle_status needle__query_read_ahead(needle_query *q, needle_error *err);

#endif
