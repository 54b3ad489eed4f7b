/* An open lake: its catalog, its store, and its tables and live parts in memory, kept current from the feed.
 */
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
    needle__cache *cache; /* NULL: none */
    struct needle__lake_state *state;
    struct needle__sidecar_pool *sidecars;
    needle__key_column_names_cache key_column_names;
    uint64_t max_staleness_ns;
    needle_lake *origin; /* of a frozen lake, which owns only its state; otherwise NULL */
};

/* Another reference, which needle_lake_close() gives up. */
needle_lake *needle__lake_retain(needle_lake *lake);

typedef enum { NEEDLE__PART_DATA, NEEDLE__PART_SIDECAR } needle__part_object;

/* The caller frees it; NULL when out of memory. */
char *needle__lake_uri(const needle_lake *lake, const char *part_name, needle__part_object object);

/* Lets go of all that this machine has cached of a part that is no longer live. */
void needle__lake_forget_part(needle_lake *lake, int64_t id, const char *name);

bool needle__lake_has_keys(const needle_lake *lake);

/* The state in which a table was last made, altered or dropped; 0 before that, and in a frozen lake. */
uint64_t needle__lake_defined_seq(const needle_lake *lake);

/* Makes the next reader ask the catalog, whatever staleness is allowed: call it after a commit. */
void needle__lake_invalidate(needle_lake *lake);

#endif
