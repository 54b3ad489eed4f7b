/* Chooses what to compact next in one partition.
 *
 * Masked parts come first, and each is rewritten alone. Next, the sorted runs of a level are merged into one
 * sorted run of the level above. That happens early at level 0, whose small files slow every read, and later
 * at higher levels, which bounds how often a row is rewritten. A partition that has gone cold is merged into
 * a single sorted run. Last come the outdated parts, which hold a dropped column, or lack checksums or a
 * dimension. Each that no merge has replaced is rewritten alone. */
#ifndef NEEDLE_LAKE_MAINTENANCE_COMPACTION_PICKER_H
#define NEEDLE_LAKE_MAINTENANCE_COMPACTION_PICKER_H

#include "lake/state/lake.h"
#include "lake/state/live_part.h"

typedef struct {
    /* Ordered by sorted run and position; they point into the array that was planned on. */
    needle__live_part **parts;
    size_t count; /* 0: nothing is due */
    size_t sorted_run_count;
    int32_t level; /* the level of the output */
    bool in_place; /* one masked or outdated part is rewritten, and keeps its position in its sorted run */
} needle__merge_plan;

/* Counts the leading parts that are in the same partition as parts[0]. */
size_t needle__compaction_picker_partition_size(needle__live_part *const *parts, size_t count);

/* Reorders a partition's parts, and picks at most `most_runs` sorted runs to merge. `most_runs` is at least
 * 2. With `final`, the partition is treated as cold. */
needle__merge_plan needle__compaction_picker_plan(const needle__table_def *table, needle__live_part **parts,
                                                  size_t count, bool final, size_t most_runs);

/* Picks only a part to rewrite alone: a masked part, or else an outdated part. */
needle__merge_plan needle__compaction_picker_plan_in_place(const needle__table_def *table,
                                                           needle__live_part **parts, size_t count);

bool needle__compaction_picker_has_dropped_column(const needle__table_def *table, const needle__part *part);

static inline bool needle__plan_is_masked(const needle__merge_plan *plan)
{
    return plan->in_place && plan->parts[0]->info.mask_count > 0;
}

#endif
