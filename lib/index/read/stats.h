/* Reporting the figures and settings of an index as JSON. */
#ifndef NEEDLE_INDEX_READ_STATS_H
#define NEEDLE_INDEX_READ_STATS_H

#include "index/read/key_stats.h"

/* Appends the JSON members of needle_index_stats(). Keys are counted as needle__key_stats_count() says. */
needle_status needle__snapshot_stats(needle__snapshot *snapshot, uint64_t most_entries,
                                     needle__key_reader read_keys, needle__buf *out,
                                     const needle__control *control, needle_error *err);

#endif
