/* Leaving out the rows that only a digest of the key has found, and that have another key.
 *
 * An `unconfirmed` hit is treated as if the query had a filter on the key. So the key's columns are planned,
 * fetched and decoded with all the others, and limits, cursors and counts hold as they do under any filter.
 */
#ifndef NEEDLE_QUERY_KEY_FILTER_H
#define NEEDLE_QUERY_KEY_FILTER_H

#include "query/query_internal.h"

/* Sets `q->key_filter`, unless `source` is NULL, and adds the source's columns to the query's shape. The
 * query has no units yet. */
needle_status needle__key_filter_add(needle_query *q, const needle__key_source *source, needle_error *err);

/* `matches` has a byte for each held row from `first` on, and this clears those that lack the answer's key.
 */
needle_status needle__key_filter_apply(const needle_query *q, const needle__answer *answer, size_t first,
                                       uint8_t *matches, needle_error *err);

#endif
