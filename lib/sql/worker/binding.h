/* How a statement's names come to mean tables. DuckDB's catalog has none. When it misses a name, a
 * replacement scan puts a call of the table function needle_scan() in its place. lookup() is a macro over the
 * same function. */
#ifndef NEEDLE_SQL_WORKER_BINDING_H
#define NEEDLE_SQL_WORKER_BINDING_H

#include "sql/worker/library.h"

needle_status needle__duck_binding_register(duck_database *database, duck_connection *connection,
                                            needle_error *err);

#endif
