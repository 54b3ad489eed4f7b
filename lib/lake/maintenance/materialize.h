/* What compaction needs of views. A view that fails is noted in `problems`, as JSON, and the rest goes on.
 * Built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_MAINTENANCE_MATERIALIZE_H
#define NEEDLE_LAKE_MAINTENANCE_MATERIALIZE_H

#include "lake/maintenance/part_merge.h"
#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

/* Whether other work goes on after this outcome of a view's. A view has a folder, expressions and spill files
 * of its own, and its source's erasures must not wait for those. */
bool needle__materialize_fails_alone(needle_status st);

/* Recomputes the partitions of these tables' views that have lost rows, which erasures wait for. */
needle_status needle__materialize_losses(needle_lake *lake, const needle__table_set *tables,
                                         const needle__rewrite_budget *budget, needle__buf *problems,
                                         needle_error *err);

/* Before a merge in a source, takes each of its views that has begun the partition past the runs to be
 * merged. A view would otherwise have to compute the whole partition again, and so does one that this fails
 * for. */
needle_status needle__materialize_before_merge(const needle__pinned *source, const needle__merge_plan *plan,
                                               const needle__rewrite_budget *budget, needle_error *err);

#endif
