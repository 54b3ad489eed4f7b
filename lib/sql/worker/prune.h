/* Works out, from a statement's conditions and joins, which keys and times each scan needs. DuckDB still
 * applies every condition, so a scan may give more rows than are needed, but never fewer. */
#ifndef NEEDLE_SQL_WORKER_PRUNE_H
#define NEEDLE_SQL_WORKER_PRUNE_H

#include "sql/worker/stand_in.h"

/* {0} prunes nothing. */
typedef struct {
    needle__duck_pruning *items; /* one for each reference */
    size_t count;
} needle__duck_prunings;

/* The statement must then run in the same transaction, so that now() is the same instant. */
needle__duck_prunings needle__duck_prunings_find(duck_connection *connection,
                                                 const needle__duck_statement *statement);
void needle__duck_prunings_release(needle__duck_prunings *prunings);

#endif
