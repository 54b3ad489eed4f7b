/* Questions about all keys of an index. Postings are in hash order, so one slice of the hashes, taken from
 * every fragment, gives a fair sample of whole keys in little memory. */
#ifndef NEEDLE_INDEX_READ_KEY_STATS_H
#define NEEDLE_INDEX_READ_KEY_STATS_H

#include "index/read/snapshot_internal.h"

/* Exact if that is free, or takes a pass over at most `most_entries` entries. */
needle_status needle__key_stats_count(needle__snapshot *snapshot, uint64_t most_entries,
                                      needle__key_counts *out, const needle__control *control,
                                      needle_error *err);

#endif
