/* Plans which rows make up a view in one state of the lake: the results in the view's own parts, and the rows
 * of the source that those results lack. Only live parts are ever needed, so a view never delays garbage
 * collection.
 *
 * Each partition is planned by itself. A source part whose rows were all committed after the view's cursor is
 * *new*, and all of its rows are added. If a tenant has lost rows, its stored results are left out, and all
 * of its rows in the source are added instead. Every tenant is treated that way if compaction has merged rows
 * from before and after the cursor into one part. */
#ifndef NEEDLE_LAKE_VIEWS_PLAN_H
#define NEEDLE_LAKE_VIEWS_PLAN_H

#include "lake/state/live_parts.h"
#include "lake/state/pin.h"

/* A view and its source, as of one commit. */
typedef struct {
    needle__pinned view;
    needle__pinned source;
} needle__view_state;

/* Pins a view and its source. `filter` is as for needle__lake_pin(), and may be NULL. The caller releases
 * *out, also after a failure. */
needle_status needle__view_plan_pin(needle_lake *lake, int64_t view_id, const needle__part_filter *filter,
                                    needle__view_state *out, const needle__control *control,
                                    needle_error *err);
void needle__view_plan_unpin(needle__view_state *state);

/* Lists, in order, the partitions in which the view is behind its source. `state` must have all parts pinned.
 * The caller frees *out, also after a failure. */
needle_status needle__view_plan_list_behind(const needle__view_state *state, int64_t **out, size_t *count,
                                            needle_error *err);

/* Adds the number of such partitions in the newest state to *count. */
needle_status needle__view_plan_count_behind(needle_lake *lake, int64_t view_id, uint64_t *count,
                                             const needle__control *control, needle_error *err);

/* {0} is an empty plan. The plan holds no references to its parts. Some parts are copies in `arena`, whose
 * masks leave only the rows that the plan needs. */
typedef struct {
    needle__arena arena;
    needle__part_list results;  /* parts of the view */
    needle__part_list rows;     /* parts of the source */
    needle__part_list outdated; /* the view's parts that hold results which no longer count */
} needle__view_plan;

/* Plans a read of all pinned parts. If the parts were pinned by packing keys, it plans only for `tenant`,
 * which is key number `nth` among those. */
needle_status needle__view_plan_read(const needle__view_state *state, const needle__bytes *tenant, size_t nth,
                                     needle__view_plan *plan, const needle__control *control,
                                     needle_error *err);

/* Plans bringing one partition up to date: `results` has only what remains of the parts in `outdated`. */
needle_status needle__view_plan_advance(const needle__view_state *state, int64_t partition,
                                        needle__view_plan *plan, const needle__control *control,
                                        needle_error *err);
void needle__view_plan_release(needle__view_plan *plan);

#endif
