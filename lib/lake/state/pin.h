/* TOP */
#ifndef NEEDLE_LAKE_STATE_PIN_H
#define NEEDLE_LAKE_STATE_PIN_H

#include "lake/state/lake.h"
#include "lake/state/live_part.h"

/* One table, with some of its live parts, as of one commit. It holds references to them. */
typedef struct {
    needle_lake *lake;
    needle__table_def *table;
    uint64_t seq;
    int64_t committed_ms;
    needle__live_part **parts; /* by partition, and then id; with packing keys, those of each in turn */
    size_t part_count;
    size_t *key_ends;                          /* with packing keys: where the parts of each end */
    struct needle__view_cursors *view_cursors; /* of a view; see views/progress.h */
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

/* Catches up, and lists the tables by name. The caller releases each, and frees the array. */
needle_status needle__lake_pin_tables(needle_lake *lake, needle__table_def ***out, size_t *count,
                                      const needle__control *control, needle_error *err);

/* Likewise, the views of one table. */
needle_status needle__lake_pin_views(needle_lake *lake, int64_t source_id, needle__table_def ***out,
                                     size_t *count, const needle__control *control, needle_error *err);

/* The pinned part that has this id; NULL if none. */
needle__live_part *needle__pinned_part(const needle__pinned *pinned, int64_t id);

#endif
