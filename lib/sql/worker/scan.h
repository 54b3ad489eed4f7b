/* The table function needle_scan(name, reference, keys), which fetches a table's rows from the library. A
 * statement may call it too, and reaches nothing more that way. */
#ifndef NEEDLE_SQL_WORKER_SCAN_H
#define NEEDLE_SQL_WORKER_SCAN_H

#include "sql/wire.h"
#include "sql/worker/library.h"

needle_status needle__duck_scan_register(duck_connection *connection, needle_error *err);

/* A column with long decimals that a scan has read since the last call; NULL if there is none. */
const needle__field *needle__duck_scan_take_long_decimal(void);

#endif
