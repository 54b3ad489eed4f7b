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
    struct needle__sidecar_pool *sides;
    needle__key_census_cache key_census;
    uint64_t max_staleness_ns;
    needle_lake *origin; /* of a frozen lake, which owns only its state; otherwise NULL */
};

/* Another reference, which needle_lake_close() gives up. */
needle_lake *needle__lake_retain(needle_lake *lake);

typedef enum { NEEDLE__PART_DATA, NEEDLE__PART_SIDE } needle__part_object;

/* The caller frees it; NULL when out of memory. */
char *needle__lake_uri(const needle_lake *lake, const char *part_name, needle__part_object object);

/* Lets go of all that this machine has cached of a part that is no longer live. */
void needle__lake_forget_part(needle_lake *lake, int64_t id, const char *name);

/* A part as one state of the lake has it. It never changes: a new mask makes another. */
typedef struct needle__live_part needle__live_part;
struct needle__live_part {
    needle__part info;
    atomic_size_t references;
};

needle__live_part *needle__live_part_retain(needle__live_part *part);
void needle__live_part_release(needle__live_part *part); /* accepts NULL */

/* One table, with some of its live parts, as of one commit. It holds references to them. */
typedef struct {
    needle_lake *lake;
    needle__table_def *table;
    uint64_t seq;
    int64_t committed_ms;
    needle__live_part **parts; /* by partition, and then id; with packing keys, those of each in turn */
    size_t part_count;
    size_t *key_ends;                       /* with packing keys: where the parts of each end */
    struct needle__view_progress *progress; /* of a view; see views/progress.h */
} needle__pinned;

/* Which parts to pin. */
typedef struct {
    const needle__bytes *packing_keys; /* canonical: the parts that hold them; NULL: all parts */
    size_t packing_key_count;
    bool no_parts;
    bool as_is; /* do not catch up first, unless keys must be loaded */
    /* A lake loads its parts' sets of packing keys when it is first asked for this or for `packing_keys`, and
     * has them from then on. Until then they are empty, so that ingest and upkeep need no room for them. */
    bool with_keys;
} needle__part_filter;

/* Catches up with the feed, and pins the table of this name, or if that is NULL, of this id. NEEDLE_ENOTFOUND
 * if there is none. `filter` may be NULL. No object is opened. */
needle_status needle__lake_pin(needle_lake *lake, const char *name, int64_t id,
                               const needle__part_filter *filter, needle__pinned *out,
                               const needle__control *control, needle_error *err);
void needle__pinned_release(needle__pinned *pinned); /* accepts {0}, and leaves it */

bool needle__lake_has_keys(const needle_lake *lake);

/* The state in which a table was last made, altered or dropped; 0 before that, and in a frozen lake. */
uint64_t needle__lake_defined_seq(const needle_lake *lake);

/* Makes the next reader ask the catalog, whatever staleness is allowed: call it after a commit. */
void needle__lake_invalidate(needle_lake *lake);

/* Catches up, and gives a lake for reading that stays at that commit, and has only the tables of these ids,
 * or with NULL all. With a `tenant` it holds only the parts of that namespace, and must be asked for no
 * other. The caller closes *out. */
needle_status needle__lake_freeze(needle_lake *lake, needle_text tenant, const int64_t *ids, size_t id_count,
                                  needle_lake **out, const needle__control *control, needle_error *err);

/* Catches up, and lists the tables by name. The caller releases each, and frees the array. */
needle_status needle__lake_tables(needle_lake *lake, needle__table_def ***out, size_t *count,
                                  const needle__control *control, needle_error *err);

/* Likewise, the views of one table. */
needle_status needle__lake_views(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                 size_t *count, const needle__control *control, needle_error *err);

#endif
