/* Pinning gives a reader references to a table's definition and live parts as of one commit. They stay
 * unchanged in memory while later commits are applied. A pin does not keep garbage collection from deleting
 * objects. */
#ifndef NEEDLE_LAKE_STATE_PIN_H
#define NEEDLE_LAKE_STATE_PIN_H

#include "lake/state/lake.h"
#include "lake/state/live_part.h"

/* One pinned table, with some of its live parts. */
typedef struct {
    needle_lake *lake;
    needle__table_def *table;
    uint64_t seq;
    int64_t committed_ms;
    /* Ordered by partition, sorted run and id; if packing keys were given, the parts of each key follow in
     * turn. */
    needle__live_part **parts;
    size_t part_count;
    /* If packing keys were given, the index in `parts` at which each key's parts end. */
    size_t *key_ends;
    struct needle__view_cursors *view_cursors; /* set only for a view */
} needle__pinned;

/* Which parts to pin. */
typedef struct {
    /* Pins only the parts that hold these canonical keys; NULL pins all parts. */
    const needle__bytes *packing_keys;
    size_t packing_key_count;
    bool no_parts;
    bool as_is; /* do not catch up first, unless keys must be loaded */
    /* A lake loads its parts' sets of packing keys when a filter first has `with_keys` or `packing_keys`, and
     * keeps them from then on. Until then the sets are empty, so that ingest and upkeep need no memory for
     * them. */
    bool with_keys;
} needle__part_filter;

/* Catches up with the catalog, and pins the table of this name or, if `name` is NULL, of this id. Returns
 * NEEDLE_ENOTFOUND if there is no such table. `filter` may be NULL. No object is opened. */
needle_status needle__lake_pin(needle_lake *lake, const char *name, int64_t id,
                               const needle__part_filter *filter, needle__pinned *out,
                               const needle__control *control, needle_error *err);
void needle__pinned_release(needle__pinned *pinned); /* accepts {0}, and leaves {0} */

/* Catches up, and lists the tables in order of name. The caller releases each table, and frees the array. */
needle_status needle__lake_pin_tables(needle_lake *lake, needle__table_def ***out, size_t *count,
                                      const needle__control *control, needle_error *err);

/* Does the same for the views of one table. */
needle_status needle__lake_pin_views(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                     size_t *count, const needle__control *control, needle_error *err);

/* Returns the pinned part that has this id, or NULL. */
needle__live_part *needle__pinned_part(const needle__pinned *pinned, int64_t id);

#endif
