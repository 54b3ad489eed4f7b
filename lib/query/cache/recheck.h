/* How long the caches may stand in for a remote file of an attached table, which another program can change.
 *
 * A stamp records when the store last confirmed the file's version. It is kept in memory and in the disk
 * cache, and covers the file's cached rows, blocks and chunks alike. Once it is older than the store's
 * `cache_recheck_ms`, or gone, the next wave that needs the file sends a request for it (wave.c). */
#ifndef NEEDLE_QUERY_CACHE_RECHECK_H
#define NEEDLE_QUERY_CACHE_RECHECK_H

#include "query/query_internal.h"

/* Whether the store must confirm a hit's file before the query uses what is cached of it. */
bool needle__recheck_due(const needle_query *q, const needle__hit *hit);

/* Records that the store has just confirmed the file, or else that it may have changed. */
void needle__recheck_note(const needle_query *q, const needle__hit *hit, bool confirmed);

#endif
