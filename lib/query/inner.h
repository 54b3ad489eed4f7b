/* An inner query reads other columns of the hits that a query has found, on that query's behalf. */
#ifndef NEEDLE_QUERY_INNER_H
#define NEEDLE_QUERY_INNER_H

#include "query/query_internal.h"

/* Makes a query of the same table, in stored order and without limits, that has `answer_count` zeroed answers
 * and no shape. The caller closes *out before `q`, also after a failure. */
needle_status needle__inner_open(const needle_query *q, size_t answer_count, needle_query **out,
                                 needle_error *err);

#endif
