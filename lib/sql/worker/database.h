/* The one in-memory database, which the fork server opens and each worker inherits. It holds no table. DuckDB
 * starts no thread of its own, since a fork would lose it. */
#ifndef NEEDLE_SQL_WORKER_DATABASE_H
#define NEEDLE_SQL_WORKER_DATABASE_H

#include "base/buf.h"
#include "sql/worker/library.h"

/* Loads DuckDB from `path`. */
needle_status needle__duck_open(const char *path, duck_database **out, needle_error *err);

needle_status needle__duck_connect(duck_connection **out, needle_error *err);

/* Makes the calling thread work for DuckDB until the process ends. */
void needle__duck_work(void);

/* Runs statements of our own. The second takes them from a buffer, which it releases. */
needle_status needle__duck_execute(duck_connection *connection, const char *sql, needle_error *err);
needle_status needle__duck_execute_buffer(duck_connection *connection, needle__buf *sql, needle_error *err);

/* Appends text in `quote`: ' for a literal, " for a name. */
void needle__duck_quote(const char *text, char quote, needle__buf *out);

#endif
