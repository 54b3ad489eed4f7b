/* Materializes views. A pass brings each partition that is behind up to the state in which the pass found it.
 * These functions serve compaction and salvage. If a view fails, the failure is noted in `problems` as JSON,
 * and the other views go on. This file is built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_LAKE_MAINTENANCE_MATERIALIZE_H
#define NEEDLE_LAKE_MAINTENANCE_MATERIALIZE_H

#include "lake/maintenance/part_merge.h"
#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

/* Whether other work should go on after a view has failed with this status. A view has its own folder,
 * expressions and spill files, and erasures in its source must not wait for faults in those. */
bool needle__materialize_fails_alone(needle_status st);

/* Recomputes the partitions that have lost rows, in the views among `tables`. Erasures wait for this. */
needle_status needle__materialize_losses(needle_lake *lake, const needle__table_set *tables,
                                         const needle__rewrite_budget *budget, needle__buf *problems,
                                         needle_error *err);

/* Call this before merging parts of a source. It advances each view that has a cursor in the partition past
 * the sorted runs that will be merged. Otherwise the merged part would mix rows that the view has seen with
 * rows that it has not, and the view would have to recompute the whole partition. That is what happens to a
 * view for which this call fails. */
needle_status needle__materialize_before_merge(const needle__pinned *source, const needle__merge_plan *plan,
                                               const needle__rewrite_budget *budget, needle_error *err);

#endif
