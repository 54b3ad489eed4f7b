/* Choosing what to compact in one partition.
 *
 * Masked parts come first, each rewritten alone. Then runs merge one level up: eagerly at level 0, whose
 * small files slow every read, and more lazily above it, which bounds how often a row is rewritten. A
 * partition that has gone cold merges into a single run. Last come the outdated parts that no merge has
 * replaced, each rewritten alone: those that hold a dropped column, or have no checksums. */
#ifndef NEEDLE_LAKE_MAINTENANCE_COMPACTION_PICKER_H
#define NEEDLE_LAKE_MAINTENANCE_COMPACTION_PICKER_H

#include "lake/state/lake.h"
#include "lake/state/live_part.h"

typedef struct {
    needle__live_part **parts; /* by run, and then place; a stretch of the array that was planned on */
    size_t count;              /* 0: nothing is due */
    size_t sorted_run_count;
    int32_t level; /* of the output */
    bool in_place; /* one masked or outdated part, whose rewrite takes its place in its run */
} needle__merge_plan;

/* The number of parts from the first on that share its partition. */
size_t needle__compaction_picker_partition_size(needle__live_part *const *parts, size_t count);

/* Reorders a partition's parts, and picks at most `most_runs` runs, which is at least 2. */
needle__merge_plan needle__compaction_picker_plan(const needle__table_def *table, needle__live_part **parts,
                                                  size_t count, bool final, size_t most_runs);

/* The same with no merge: a masked part, or else an outdated one. */
needle__merge_plan needle__compaction_picker_plan_in_place(const needle__table_def *table,
                                                           needle__live_part **parts, size_t count);

bool needle__compaction_picker_has_dropped_column(const needle__table_def *table, const needle__part *part);

static inline bool needle__plan_is_masked(const needle__merge_plan *plan)
{
    return plan->in_place && plan->parts[0]->info.mask_count > 0;
}

#endif
