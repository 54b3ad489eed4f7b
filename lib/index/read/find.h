/* Finding keys in a snapshot. This turns their postings into hits: the visible rows of each file, with all
 * that a query needs in order to read them. */
#ifndef NEEDLE_INDEX_READ_FIND_H
#define NEEDLE_INDEX_READ_FIND_H

#include "index/format/covering_json.h"
#include "index/read/probe.h"
#include "index/read/snapshot.h"

/* Finds canonical keys in `dimension`, or in the key columns if that is NULL. `out` has one item for each
 * key. Masked rows and forgotten keys are left out. Hits live in `arena` and in the snapshot. */
needle_status needle__snapshot_find(needle__snapshot *snapshot, const needle__dimension *dimension,
                                    const needle__bytes *keys, size_t key_count, needle__arena *arena,
                                    needle__hits *out, const needle__control *control, needle_error *err);

/* Finds all values of a sorted dimension in an interval, as if they were one key. Without a dimension, the
 * interval must be that of some leading parts of a compound key, but not of all its parts. */
needle_status needle__snapshot_find_range(needle__snapshot *snapshot, const needle__dimension *dimension,
                                          const needle__key_interval *interval, needle__arena *arena,
                                          needle__hits *out, const needle__control *control,
                                          needle_error *err);

/* Makes the hits of postings whose `key` is 0. It takes `found` over, and leaves it empty. */
needle_status needle__snapshot_hits(needle__snapshot *snapshot, needle__found_list *found,
                                    needle__arena *arena, needle__hits *out, needle_error *err);

/* Takes one key of a row, in the file of the hit with this number. */
typedef needle_status (*needle__row_key_fn)(void *context, size_t hit, uint64_t row, needle__bytes key,
                                            needle_error *err);

/* Visits a hit's covering values, `value_count` first. */
needle_status needle__snapshot_covering(const needle__snapshot *snapshot, const needle__hit *hit,
                                        needle__covering_fn visit, void *context, needle_error *err);

#endif
