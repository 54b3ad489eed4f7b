/* Counting and sampling the keys of an index. Postings are in hash order, so one range of hashes, taken
 * from every fragment, gives a fair sample of whole keys in little memory. */
#ifndef NEEDLE_INDEX_READ_KEY_STATS_H
#define NEEDLE_INDEX_READ_KEY_STATS_H

#include "index/read/snapshot_internal.h"

/* The counts are exact if the registry alone gives them, or if that takes a pass over at most
 * `most_entries` entries. Otherwise they are upper bounds. */
needle_status needle__key_stats_count(needle__snapshot *snapshot, uint64_t most_entries,
                                      needle__key_counts *out, const needle__control *control,
                                      needle_error *err);

#endif
