/* An open lake, which holds the catalog, the store, the caches, and the state: a copy in memory of the tables
 * and their live parts. Readers use the state through pin.h. */
#ifndef NEEDLE_LAKE_STATE_LAKE_H
#define NEEDLE_LAKE_STATE_LAKE_H

#include <needle/lake.h>

#include "catalog/catalog.h"
#include "lake/state/key_column_names.h"
#include "store/cache/block_cache.h"

struct needle_lake {
    atomic_size_t references;
    needle__catalog *catalog;
    needle_store *store;
    needle__cache *cache;        /* NULL: none */
    _Atomic uint64_t purged_seq; /* the newest commit whose removed or masked parts have left the caches */
    struct needle__lake_state *state;
    struct needle__sidecar_pool *sidecars;
    needle__key_column_names_cache key_column_names;
    uint64_t max_staleness_ns;
    needle_lake *origin; /* the lake that a frozen lake was made from (freeze.h); otherwise NULL */
};

/* Takes another reference, which needle_lake_close() gives up. */
needle_lake *needle__lake_retain(needle_lake *lake);

typedef enum { NEEDLE__PART_DATA, NEEDLE__PART_SIDECAR } needle__part_object;

/* Returns the URI of a part's Parquet file or sidecar, or NULL when out of memory. The caller frees the
 * URI. */
char *needle__lake_uri(const needle_lake *lake, const char *part_name, needle__part_object object);

/* For a query on the state at a commit. */
needle__cache_owner needle__lake_cache_owner(needle_lake *lake, uint64_t seq);

/* Drops the bytes and rows of parts, which the commits up to `seq` have removed or masked, from the caches in
 * memory and on disk. */
void needle__lake_purge_parts(needle_lake *lake, uint64_t seq, const char *const *names, size_t count);

/* Whether the parts' sets of packing keys are loaded; see needle__part_filter. A frozen lake always has
 * them. */
bool needle__lake_has_keys(const needle_lake *lake);

/* Returns the sequence number of the state in which this handle last saw a table created, altered or dropped.
 * It is 0 before that, and in a frozen lake. */
uint64_t needle__lake_defined_seq(const needle_lake *lake);

/* Makes the next reader ask the catalog, whatever staleness is allowed. Call it after a commit. */
void needle__lake_invalidate(needle_lake *lake);

#endif
