/* hour(), minute(), day() and month() of a TIMESTAMPTZ. DuckDB asks ICU's calendar for each value, which
 * takes ten times as long as reading it. A worker's time zone is always UTC, where arithmetic gives the same
 * answers. */
#ifndef NEEDLE_SQL_WORKER_UTC_H
#define NEEDLE_SQL_WORKER_UTC_H

#include "sql/worker/library.h"

/* Replaces those overloads. Where DuckDB refuses, its own stay. */
void needle__duck_utc_register(duck_connection *connection);

#endif
