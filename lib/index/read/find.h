/* Finding keys in a snapshot. This turns their postings into hits: the visible rows of each file, with all
 * that a query needs in order to read them. */
#ifndef NEEDLE_INDEX_READ_FIND_H
#define NEEDLE_INDEX_READ_FIND_H

#include "index/format/covering_json.h"
#include "index/read/snapshot.h"

/* Finds canonical keys in `dimension`, or in the key columns if that is NULL. `out` has one item for each
 * key. Masked rows and forgotten keys are left out. Hits live in `arena` and in the snapshot. */
needle_status needle__snapshot_find(needle__snapshot *snapshot, const needle__dimension *dimension,
                                    const needle__bytes *keys, size_t key_count, needle__arena *arena,
                                    needle__hits *out, const needle__control *control, needle_error *err);

/* Finds all values of a sorted dimension from `low` to `high`, inclusive, as if they were one key. NULL is
 * an open end. */
needle_status needle__snapshot_find_range(needle__snapshot *snapshot, const needle__dimension *dimension,
                                          const needle__bytes *low, const needle__bytes *high,
                                          needle__arena *arena, needle__hits *out,
                                          const needle__control *control, needle_error *err);

/* Visits a hit's covering values, `value_count` first. */
needle_status needle__snapshot_covering(const needle__snapshot *snapshot, const needle__hit *hit,
                                        needle__covering_fn visit, void *context, needle_error *err);

#endif
