/* Running a lookup again after it has met a file that has vanished.
 *
 * The lookup starts anew on a newer snapshot, in the same handle. That is only done while the caller has got
 * none of its rows, so no row is repeated or lost. */
#ifndef NEEDLE_QUERY_RERUN_H
#define NEEDLE_QUERY_RERUN_H

#include "index/read/snapshot.h"
#include "query/query_internal.h"

/* Makes the query a lookup in the snapshot, as needle__query_prepare() and what follows it do. */
typedef needle_status (*needle__look_up_fn)(needle_query *q, needle__snapshot *snapshot,
                                            const needle_text *keys, size_t key_count);

/* Keeps what another run of a launched lookup in `index` would need. */
needle_status needle__rerun_arm(needle_query *q, needle_index *index, needle__look_up_fn look_up,
                                needle_error *err);

/* Notes that the caller has got rows, or the schema, which another run must then keep. */
void needle__rerun_note_rows(needle_query *q);
void needle__rerun_note_schema(needle_query *q);

/* Takes the status of decoding, and returns true if the query has started anew. Otherwise *st, with the
 * query's `failure`, is the outcome. */
bool needle__rerun(needle_query *q, needle_status *st);

/* Rows cannot be taken back, so call this before the first go to the caller. It finds those stale files among
 * the remaining units that are cheap to find. */
needle_status needle__rerun_check_ahead(const needle_query *q, needle_error *err);

/* Calls needle__query_advance() for a caller who gets the batch, as often as needle__rerun() allows. */
needle_status needle__rerun_advance(needle_query *q);

#endif
