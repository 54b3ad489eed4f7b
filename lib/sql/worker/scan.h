/* The table function needle_scan(name, reference, keys), which fetches a table's rows from the library. A
 * statement may call it too, and reaches nothing more that way. */
#ifndef NEEDLE_SQL_WORKER_SCAN_H
#define NEEDLE_SQL_WORKER_SCAN_H

#include "sql/worker/library.h"
#include "sql/worker/tables.h"

needle_status needle__duck_scan_register(duck_connection *connection, needle_error *err);

/* A column with long decimals that a scan has read since the last call; NULL if there is none. */
const needle__field *needle__duck_scan_take_long_decimal(void);

/* Opens a scan of all rows, which the query's first scan takes over if it needs exactly the same. `wanted`
 * has an item for each column of the table. */
void needle__duck_scan_open_early(const needle__duck_table *table, const bool *wanted);

/* Forgets both of the above, at the end of a query. */
void needle__duck_scans_forget(void);

#endif
