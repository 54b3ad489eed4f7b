/* Carrying out one merge: its runs are read side by side, a part of each at a time, and written as one run
 * that replaces them. Built only with NEEDLE_WITH_WRITER. */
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

/* How many runs one merge can read within this memory. */
size_t needle__part_merge_most_runs(size_t memory_bytes);

/* NEEDLE_ECONFLICT if an input has been removed or masked since it was pinned. */
needle_status needle__part_merge(const needle__pinned *pinned, const needle__merge_plan *plan,
                                 const needle__rewrite_budget *budget, needle__rewritten *out,
                                 needle_error *err);

/* The same for one part of a table, whose visible rows come from `rows`. The caller closes those. */
needle_status needle__part_merge_replace_rows(const needle__pinned *pinned, needle__live_part *part,
                                              needle__batches rows, const needle__rewrite_budget *budget,
                                              needle_error *err);

#endif
