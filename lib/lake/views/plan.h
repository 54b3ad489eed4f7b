/* Which rows make up a view in one state of the lake: results in its own parts, and rows of the source that
 * those lack. Only live parts are ever needed, so a view holds no garbage back.
 *
 * In each partition, a source part whose rows were all committed after the view's cursor is *new*, and counts
 * whole. For a tenant that has lost rows, the view's results are left out and all its rows in the source
 * count. That goes for every tenant where compaction has merged rows from both sides of the cursor. */
#ifndef NEEDLE_LAKE_VIEWS_PLAN_H
#define NEEDLE_LAKE_VIEWS_PLAN_H

#include "lake/state/live_parts.h"
#include "lake/state/pin.h"

/* A view and its source, as of one commit. */
typedef struct {
    needle__pinned view;
    needle__pinned source;
} needle__view_state;

/* `filter` is as for needle__lake_pin(), and may be NULL. The caller releases *out, also after a failure. */
needle_status needle__view_plan_pin(needle_lake *lake, int64_t view_id, const needle__part_filter *filter,
                                    needle__view_state *out, const needle__control *control,
                                    needle_error *err);
void needle__view_plan_unpin(needle__view_state *state);

/* Lists the partitions, in order, where the view's parts alone are not the answer. The caller frees *out,
 * also after a failure. The state has all parts. */
needle_status needle__view_plan_list_behind(const needle__view_state *state, int64_t **out, size_t *count,
                                            needle_error *err);

/* Adds their number, in the newest state, to *count. */
needle_status needle__view_plan_count_behind(needle_lake *lake, int64_t view_id, uint64_t *count,
                                             const needle__control *control, needle_error *err);

/* {0} is empty. Its parts hold no references; some are copies in `arena`, masked to the rows that count. */
typedef struct {
    needle__arena arena;
    needle__part_list results;  /* of the view */
    needle__part_list rows;     /* of the source */
    needle__part_list outdated; /* the view's parts that hold results which no longer count */
} needle__view_plan;

/* Plans a read of all that was pinned, or where packing keys were given, of the tenant that is their `nth`.
 */
needle_status needle__view_plan_read(const needle__view_state *state, const needle__bytes *tenant, size_t nth,
                                     needle__view_plan *plan, const needle__control *control,
                                     needle_error *err);

/* Plans bringing one partition up to date: `results` has only what remains of the parts in `outdated`. */
needle_status needle__view_plan_advance(const needle__view_state *state, int64_t partition,
                                        needle__view_plan *plan, const needle__control *control,
                                        needle_error *err);
void needle__view_plan_release(needle__view_plan *plan);

#endif
