/* Asks an index which files cannot hold some keys. A table's files never change, so what an index knows of a
 * file stays true however stale the index is. A file that it does not know in full is simply not ruled out.
 */
#ifndef NEEDLE_ICEBERG_REWRITE_INDEX_FILTER_H
#define NEEDLE_ICEBERG_REWRITE_INDEX_FILTER_H

#include "iceberg_rewrite/job.h"

/* Adds to `out` the URI of each such file, in the job's arena, with the file's size as its value. `keys` are
 * canonical. */
needle_status needle__ice_index_filter(needle__ice_job *job, const needle__bytes *keys, size_t key_count,
                                       needle__hash_map *out, needle_error *err);

#endif
