/* Carries out one merge of compaction. The input's sorted runs are read side by side, one part of each at a
 * time, and a commit replaces them by one new sorted run. This file is built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_MAINTENANCE_PART_MERGE_H
#define NEEDLE_LAKE_MAINTENANCE_PART_MERGE_H

#include "column/arrow.h"
#include "lake/maintenance/compaction_picker.h"
#include "lake/state/pin.h"

typedef struct {
    size_t memory_bytes;
    size_t threads;
    const needle__control *control;
} needle__rewrite_budget;

typedef struct {
    uint64_t parts, rows, bytes;
} needle__rewritten;

/* Returns how many sorted runs one merge can read within this memory. */
size_t needle__part_merge_most_runs(size_t memory_bytes);

/* Merges and commits. Returns NEEDLE_ECONFLICT if an input has been removed or masked since it was pinned. */
needle_status needle__part_merge(const needle__pinned *pinned, const needle__merge_plan *plan,
                                 const needle__rewrite_budget *budget, needle__rewritten *out,
                                 needle_error *err);

/* Replaces one part of a table that is not a view by `rows`, which must be the part's visible rows. The
 * caller closes `rows`. */
needle_status needle__part_merge_replace_rows(const needle__pinned *pinned, needle__live_part *part,
                                              needle__batches rows, const needle__rewrite_budget *budget,
                                              needle_error *err);

#endif
