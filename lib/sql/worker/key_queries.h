/* Subqueries that give lookup() its keys. DuckDB takes no subquery as the argument of a table function, so
 * each is cut out of the statement and run first, into a variable that takes its place. */
#ifndef NEEDLE_SQL_WORKER_KEY_QUERIES_H
#define NEEDLE_SQL_WORKER_KEY_QUERIES_H

#include "sql/worker/stand_in.h"

/* Cuts out the first one that holds no other. *keys is a SELECT of the list that `variable` should then be
 * set to; its `sql` is NULL if there is none. Each of the two statements is left with just the parameters
 * that it uses. */
needle_status needle__duck_cut_key_query(needle__arena *arena, needle__duck_statement *statement,
                                         const char *variable, needle__duck_statement *keys,
                                         needle_error *err);

#endif
