/* Planning a sweep: which units it takes, whether they share enough pages to gain from it, and its pass.
 * The pass is a query with one answer for each file, whose units hold the union of the rows wanted of it. */
#ifndef NEEDLE_QUERY_SWEEP_SWEEP_PLAN_H
#define NEEDLE_QUERY_SWEEP_SWEEP_PLAN_H

#include "query/sweep/sweep_state.h"

/* A quick test. It passes many keys, and one key or range whose next units lie within the same long pages. */
bool needle__sweep_may_pay(needle_query *q);

/* Fills an empty sweep, from the query's next unit on. The caller clears it, also after a failure. */
needle_status needle__sweep_plan(needle_query *q, needle__sweep *sweep, needle_error *err);

#endif
