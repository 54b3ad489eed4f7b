/* The first stage of a query on an attached table: finding the keys' postings in a snapshot of its index. */
#ifndef NEEDLE_QUERY_LOOKUP_H
#define NEEDLE_QUERY_LOOKUP_H

#include <needle/query.h>

#include "index/read/snapshot.h"
#include "query/query_internal.h"

/* Gives a provider that borrows the snapshot. */
needle__provider needle__snapshot_provider(needle__snapshot *snapshot);

/* Does what needle_index_lookup() does, on a given snapshot. The query takes a reference of its own to the
 * snapshot. */
needle_status needle__snapshot_lookup(needle__snapshot *snapshot, const needle_text *keys, size_t key_count,
                                      const needle_query_options *opts, needle_query **out,
                                      needle_error *err);

#endif
