/* Pruning one side of a join by the keys of the other side. Those keys are read ahead of the statement, by a
 * query that repeats the simple conditions of that side. It leaves out any other condition, so it may find
 * more keys than the join will meet, and never fewer. */
#ifndef NEEDLE_SQL_WORKER_JOIN_KEYS_H
#define NEEDLE_SQL_WORKER_JOIN_KEYS_H

#include "sql/worker/plan.h"

/* Adds what it can of a condition to the `filter` of the input's chain. */
void needle__duck_join_keys_note_condition(const json_t *condition, const needle__plan_output *input);

/* The rows of `pruned` whose key is a value of `column` in `source`. Gives all rows if `source` has many, or
 * does not look worth reading twice. */
needle__duck_rows needle__duck_join_keys_read(duck_connection *connection, const needle__plan_scan *source,
                                              const needle__field *column, needle__plan_scan *pruned);

#endif
