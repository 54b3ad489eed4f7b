/* Keeping the rows of forgotten keys out of caches. A lookup by dimension caches them under another name than
 * their key's, and so may a file that has left the index since. So all of an index's rows are dropped. */
#ifndef NEEDLE_INDEX_READ_PURGE_H
#define NEEDLE_INDEX_READ_PURGE_H

#include "index/read/snapshot_internal.h"
#include "store/cache/disk_cache.h"

/* NULL if there is no disk cache, or if it cannot be set up and so holds nothing. */
const needle__disk_cache *needle__purge_disk_cache_of(const needle__index_root *index_root);

/* Drops the index's rows from the disk cache, with the chunks of the files that they came from. */
needle_status needle__purge_disk(const needle__index_root *index_root, needle_error *err);

/* Call it before a handle moves from `current`, which is NULL for a new handle, to `next`. It purges each
 * cache that may have been filled before a key of `next` was forgotten, and sets the generation of `next`. */
void needle__purge_for(const needle__snapshot *current, needle__snapshot *next);

#endif
