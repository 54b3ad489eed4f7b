/* A small query takes about as long to plan as to read. For a SELECT of one table, the columns that the text
 * names are nearly always those that DuckDB will ask for, so the library can read while DuckDB plans. A wrong
 * guess costs one batch, and never changes the answer. */
#ifndef NEEDLE_SQL_WORKER_EARLY_SCAN_H
#define NEEDLE_SQL_WORKER_EARLY_SCAN_H

/* Opens the statement's scan, if its table and columns are plain to see and no condition can prune it. */
void needle__duck_early_scan_open(const char *sql);

#endif
