/* Counting and sampling the keys of an index. Postings are in hash order, so one range of hashes, taken
 * from every fragment, gives a fair sample of whole keys in little memory. */
#ifndef NEEDLE_INDEX_READ_KEY_STATS_H
#define NEEDLE_INDEX_READ_KEY_STATS_H

#include "index/read/find.h"

/* Reads the keys of the hits' rows from the lake. */
typedef needle_status (*needle__key_reader)(needle__snapshot *snapshot, needle__hits hits,
                                            needle__row_key_fn visit, void *context, needle_error *err);

/* Whether some fragment stores digests in place of keys. */
bool needle__key_stats_has_digests(const needle__snapshot *snapshot);

/* Appends up to `count` different keys as items of a JSON list. */
needle_status needle__key_stats_sample(needle__snapshot *snapshot, size_t count, uint64_t seed,
                                       needle__key_reader read_keys, needle__buf *json, needle_error *err);

/* The counts are exact if the registry alone gives them, or if that takes a pass over at most
 * `most_entries` entries. Otherwise they are upper bounds. So they are where entries share a digest, and
 * `read_keys` is NULL or fails. */
needle_status needle__key_stats_count(needle__snapshot *snapshot, uint64_t most_entries,
                                      needle__key_reader read_keys, needle__key_counts *out,
                                      const needle__control *control, needle_error *err);

#endif
