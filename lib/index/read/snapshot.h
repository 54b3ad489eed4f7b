/* Opening snapshots of an index, and moving a handle from one snapshot to the next. A snapshot is one
 * published generation, as lookups see it. It never changes, and any thread may use it. */
#ifndef NEEDLE_INDEX_READ_SNAPSHOT_H
#define NEEDLE_INDEX_READ_SNAPSHOT_H

#include <needle/index.h>

#include "index/format/root.h"
#include "index/read/hit.h"

typedef struct needle__snapshot needle__snapshot;

/* Takes a reference to the handle, which needle_index_close() gives back. */
needle_index *needle__index_retain(needle_index *index);
bool needle__index_is_pinned(const needle_index *index);

/* Refreshes the handle, and sets *outcome. Returns false at once if another thread is refreshing it. */
bool needle__index_try_refresh(needle_index *index, const needle__control *control, needle_error *outcome);

/* Takes a reference to the handle's current snapshot. The reference keeps the store and the cache alive
 * too. */
needle__snapshot *needle__snapshot_acquire(needle_index *index);
needle__snapshot *needle__snapshot_retain(needle__snapshot *snapshot);
void needle__snapshot_release(needle__snapshot *snapshot); /* accepts NULL */

const needle__table *needle__snapshot_table(const needle__snapshot *snapshot);
needle_store *needle__snapshot_store(const needle__snapshot *snapshot);
needle__cache_owner needle__snapshot_cache_owner(const needle__snapshot *snapshot);
needle__cache *needle__snapshot_cache(const needle__snapshot *snapshot); /* NULL: none */

needle__covering_source needle__snapshot_covering_source(const needle__snapshot *snapshot);

/* Reads the current registry, and opens its snapshot. NEEDLE_ENOTFOUND if there is no registry. *out is
 * NULL if the registry is still that of `current`, which may be NULL. */
needle_status needle__snapshot_load(needle__index_root *index_root, const needle__snapshot *current,
                                    needle__snapshot **out, const needle__control *control,
                                    needle_error *err);

/* Opens a snapshot from the text of a registry. */
needle_status needle__snapshot_open(needle__index_root *index_root, needle__bytes registry,
                                    needle__snapshot **out, const needle__control *control,
                                    needle_error *err);

typedef needle_status (*needle__object_fn)(void *context, const needle__object *object, needle_error *err);

/* Calls `visit` for the state, and for each object and included object of each fragment. */
needle_status needle__snapshot_each_object(const needle__snapshot *snapshot, needle__object_fn visit,
                                           void *context, needle_error *err);

/* Calls needle__object_confirm() for every object of the snapshot. */
needle_status needle__snapshot_confirm(const needle__snapshot *snapshot, needle_status so_far,
                                       needle_error *err);

#endif
