/* Reading from the lake the values that a key or dimension has in chosen rows, where the index cannot say:
 * because it stores only a key's digest, or because a part is older than a dimension. This is a read of its
 * own; key_filter.h checks keys along with a lookup's other columns. */
#ifndef NEEDLE_QUERY_KEY_VALUES_H
#define NEEDLE_QUERY_KEY_VALUES_H

#include "index/read/find.h"
#include "query/query_internal.h"

typedef struct {
    const needle__provider *provider;
    const needle__key_source *source;    /* its paths lead into the provider's table */
    const needle_query_options *options; /* NULL, or those of the lookup that the read serves */
    const needle__control *control;      /* may be NULL */
    needle__traffic *traffic;            /* NULL, or where the read's traffic is added */
} needle__key_values_request;

/* Visits each value of each row of the hits, in their order. It uses the library's own I/O. */
needle_status needle__key_values_read(const needle__key_values_request *request, needle__hits hits,
                                      needle__row_key_fn visit, void *context, needle_error *err);

/* Takes from each `unconfirmed` hit of the query's answers the rows that have no value in the answer's
 * interval, and drops the hits that are left empty. With `intervals` NULL, each answer wants just its key.
 * Each row is read once, however many answers have it. */
needle_status needle__query_confirm(needle_query *q, const needle__key_source *source,
                                    const needle__key_interval *intervals, needle_error *err);

#endif
