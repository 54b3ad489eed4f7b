/* The row cache, which keeps a key's decoded rows so that the next lookup reads and decompresses nothing.
 *
 * An entry (row_entry.h) belongs to one hit, and is named by the identity of the hit's file, the key and
 * the hit's first row. It holds whichever of the hit's rows and columns lookups have decoded. A lookup still
 * finds its hits in the index and chooses its rows and columns itself, and only then asks the cache for their
 * values. Masks, scopes and time bounds therefore apply exactly as they do without it.
 *
 * Entries share the memory of the block cache, and are also records of the store's disk cache. */
#ifndef NEEDLE_QUERY_CACHE_ROW_CACHE_H
#define NEEDLE_QUERY_CACHE_ROW_CACHE_H

#include "query/query_internal.h"

/* Whether the cache has a unit's rows, so that its bytes need not be planned. Within a bounded memory, the
 * query then keeps the entry from being evicted. */
bool needle__row_cache_holds(needle_query *q, const needle__unit *unit);

/* Whether it also needs no read to check the unit's file. A caller that brings its own I/O checks a local
 * file by reading it. */
bool needle__row_cache_spares_reads(needle_query *q, const needle__unit *unit);

/* Appends the rows of a slice to a batch of the shape's `output` or `work`, and sets *found, if the cache has
 * them all. A query that does its own I/O checks a local file's identity. */
needle_status needle__row_cache_read(needle_query *q, const needle__unit *slice, needle__column *batch,
                                     bool *found, needle_error *err);

/* Offers the cache the rows of a slice, which were just decoded to the batch from row `first` on. */
void needle__row_cache_keep(needle_query *q, const needle__unit *slice, const needle__column *batch,
                            size_t first);

/* Stores the rows that the query still has to store, and lets go of its entries. */
void needle__row_cache_leave(needle_query *q);

#endif
