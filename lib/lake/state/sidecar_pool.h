/* A lake's cache of open sidecars (sidecar.h). It has a fixed number of slots, and a part's id selects its
 * slot. */
#ifndef NEEDLE_LAKE_STATE_SIDECAR_POOL_H
#define NEEDLE_LAKE_STATE_SIDECAR_POOL_H

#include "catalog/part.h"
#include "index/format/fragment.h"

typedef struct needle__sidecar_pool needle__sidecar_pool;

typedef struct {
    atomic_size_t references;
    int64_t part_id;
    needle__fragment *fragment;
    atomic_bool loaded; /* whether `fragment` and `file` have been loaded */
    pthread_mutex_t loading;
    needle__mapped_file file;
    /* The object that the file's map and schema lie in; NULL if they are copies. */
    const needle__object *map_source;
} needle__sidecar;

void needle__sidecar_release(needle__sidecar *sidecar); /* accepts NULL */

needle__sidecar_pool *needle__sidecar_pool_new(bool remote); /* NULL when out of memory */
void needle__sidecar_pool_free(needle__sidecar_pool *pool);  /* accepts NULL */
void needle__sidecar_pool_drop(needle__sidecar_pool *pool, int64_t part_id);

/* Returns how many sidecars one query may hold open. Each takes a memory mapping, and a remote sidecar takes
 * a file descriptor too. */
size_t needle__sidecar_pool_share(const needle__sidecar_pool *pool);

/* Gives a new reference to the part's sidecar, or NULL if the pool has none that is still usable. */
needle__sidecar *needle__sidecar_pool_find(needle__sidecar_pool *pool, const needle__part *part);

/* Adds a reference to an open sidecar, which displaces the sidecar that had its slot. */
void needle__sidecar_pool_put(needle__sidecar_pool *pool, needle__sidecar *sidecar);

#endif
