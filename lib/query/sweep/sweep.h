/* Reading each page once for many keys. Their units come key by key, so they return to the same pages again
 * and again. A sweep takes the next units together, and reads the union of their rows file by file, through
 * an inner query: its pass (sweep_plan.h). The units then copy their rows from the result, in their own
 * order. If the result outgrows memory, it goes through a temporary file (sweep_spill.h). */
#ifndef NEEDLE_QUERY_SWEEP_SWEEP_H
#define NEEDLE_QUERY_SWEEP_SWEEP_H

#include "query/sweep/sweep_state.h"

/* Plans a sweep from the query's next unit on, unless that unit lies in one, or none could pay. It reads
 * nothing. */
needle_status needle__sweep_begin(needle_query *q, needle_error *err);

/* The query that has to read next: the pass until it has ended, and otherwise `q`. */
static inline needle_query *needle__sweep_reader(needle_query *q)
{
    if (!q->sweep || !q->sweep->reading)
        return q;
    q->sweep->pass->own_io = q->own_io;
    return q->sweep->pass;
}

/* Takes the batch that the pass has decoded. This may end the sweep, for a smaller one to be planned. */
needle_status needle__sweep_take(needle_query *q, needle_error *err);

/* Makes sure that the rows of the query's next unit are in memory, if the sweep has them at all. */
needle_status needle__sweep_load(needle_query *q, needle_error *err);

/* Whether a unit is in memory, and is small enough to be copied in one step with `rows` other rows. */
bool needle__sweep_in_step(const needle_query *q, size_t unit, uint64_t rows);

/* These append rows that are in memory to a batch of the shape's `output` or `work`: some rows of the next
 * unit, or all rows of the next `count` units. */
needle_status needle__sweep_copy_slice(needle_query *q, const needle__unit *slice, needle__column *batch,
                                       needle_error *err);
needle_status needle__sweep_copy_units(needle_query *q, size_t count, needle__column *batch,
                                       needle_error *err);

void needle__sweep_close(needle_query *q); /* accepts a query that has no sweep */

#endif
