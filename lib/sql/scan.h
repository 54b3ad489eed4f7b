/* Reads a table's rows for a worker. Every read is a scan or lookup that carries the caller's scope. */
#ifndef NEEDLE_SQL_SCAN_H
#define NEEDLE_SQL_SCAN_H

#include "column/arrow.h"
#include "query/shared_scan.h"
#include "sql/job.h"
#include "sql/wire.h"

/* As in needle__wire_open. */
typedef struct {
    const needle__sql_table *table;
    const size_t *columns; /* positions in the table's schema, each once */
    size_t column_count;   /* with 0, only the length of each batch means anything */
    needle__wire_keys by;
    const needle_text *keys;
    size_t key_count;
    int64_t since_ms, until_ms;
} needle__sql_selection;

/* Opens a scan, whose batches have the selected columns in that order. Scans that name the same `shared_scan`
 * share the rows, if they can be shared. The selection and `shared_scan` must outlive it, and the caller
 * calls out->close before the job ends. Several threads may each open and read their own. */
needle_status needle__sql_scan(needle__sql_job *job, const needle__sql_selection *selection,
                               needle__shared_scan *shared_scan, needle__batches *out, needle_error *err);

#endif
