/* Decoding a query's units into batches. Rows that need no filter, sort or cut are decoded straight into
 * the batch. Other rows are first held, and the wanted ones are then picked from there. */
#ifndef NEEDLE_QUERY_DECODE_H
#define NEEDLE_QUERY_DECODE_H

#include "query/query_internal.h"

/* Fills `out` and `answer_rows` with the next batch, or leaves them empty at the end. NEEDLE__NEED_MORE if
 * a wave has to be fetched first. */
needle_status needle__query_decode(needle_query *q, needle_error *err);

/* Decodes the next batch in the same way, but fetches the waves that it needs. */
needle_status needle__query_advance(needle_query *q, needle_error *err);

/* If the result is small, decodes the first batch at once, and keeps it for the first call of either
 * function above. */
needle_status needle__query_read_ahead(needle_query *q, needle_error *err);

#endif
