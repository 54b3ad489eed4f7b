/* DuckDB has no type for a decimal of more than 38 digits with a fraction, so a query sees such a "long
 * decimal" as text. This file refuses the statements whose answer could depend on that, such as a sort.
 *
 * The stand-ins of stand_in.h give each long decimal a marker type, which DuckDB carries through the plan. An
 * expression of that type may only be passed on, cast, counted or grouped. */
#ifndef NEEDLE_SQL_WORKER_LONG_DECIMALS_H
#define NEEDLE_SQL_WORKER_LONG_DECIMALS_H

#include "sql/worker/stand_in.h"

/* Checks a statement that has run to its end. It costs nothing unless a scan has read a long decimal. */
needle_status needle__duck_long_decimals_check(duck_connection *connection,
                                               const needle__duck_statement *statement, needle_error *err);

#endif
