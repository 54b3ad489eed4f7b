/* Subqueries that a condition compares with a key or time column, as in `ts > (SELECT max(ts) FROM runs)`.
 * Only constants prune a scan, so such a subquery is cut out of the statement and run first, into a variable
 * that takes its place. It still runs once, so even a random value is the same for the scan and the
 * condition. */
#ifndef NEEDLE_SQL_WORKER_VALUE_QUERIES_H
#define NEEDLE_SQL_WORKER_VALUE_QUERIES_H

#include "sql/worker/stand_in.h"

/* The statement must have been bound, so that its tables are known. */
bool needle__duck_has_value_query(const char *sql);

/* Cuts out the first such subquery that holds no other. *value is a SELECT of what `variable` should then be
 * set to, and its `sql` is NULL if there is none. That SELECT fails if the subquery is correlated, or gives
 * more than NEEDLE__DUCK_MOST_FOUND_KEYS keys. */
needle_status needle__duck_cut_value_query(needle__arena *arena, needle__duck_statement *statement,
                                           const char *variable, needle__duck_statement *value,
                                           needle_error *err);

#endif
