/* Answers one query in a worker: checks the statement, prunes its scans, executes it and sends its rows. */
#ifndef NEEDLE_SQL_WORKER_STATEMENT_H
#define NEEDLE_SQL_WORKER_STATEMENT_H

#include "base/buf.h"

/* Takes the body of a QUERY, and appends the result's SCHEMA and ROWS to the main thread's lane. Gives the
 * query's limit of memory. */
needle_status needle__duck_answer(needle__bytes message, uint64_t *memory_bytes, needle_error *err);

#endif
