/* What a lookup by dimension asks for, in an attached or a managed table: the dimension that it names, and
 * for each answer the values that are wanted. */
#ifndef NEEDLE_QUERY_DIMENSION_H
#define NEEDLE_QUERY_DIMENSION_H

#include "index/format/postings.h"
#include "query/query_internal.h"

static inline bool needle__query_is_range(const needle_query *q)
{
    return q->options.range_start || q->options.range_end;
}

/* Finds the dimension of the query's options, and checks that it serves a range or prefix if one is asked
 * for. *out is NULL if the options name none. */
needle_status needle__query_find_dimension(const needle_query *q, size_t key_count,
                                           const needle__dimension **out, needle_error *err);

/* Calls needle__query_prepare(), and gives the interval of values that each answer wants. */
needle_status needle__query_prepare_dimension(needle_query *q, const needle__dimension *dimension,
                                              const needle_text *keys, size_t key_count,
                                              const needle__key_interval **out, needle_error *err);

#endif
