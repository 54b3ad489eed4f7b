/* The result of a query. All of its batches are held in memory, so that a failure comes before any output. */
#ifndef NEEDLE_SQL_RESULT_H
#define NEEDLE_SQL_RESULT_H

#include <needle/sql.h>
#include <stdatomic.h>

#include "column/arrow.h"

typedef struct {
    _Atomic uint64_t rows, files, bytes, requests;
} needle__sql_totals;

struct needle_sql_result {
    needle__arena arena;
    needle__field schema; /* its name is NULL until the worker has sent it */
    needle__field wanted; /* see needle__sql_narrow() */
    needle__column incoming;
    needle__column *batches;
    size_t batch_count, batch_capacity;
    size_t next_batch; /* of a stream */
    uint64_t rows;
    uint64_t bytes, byte_limit;
    uint64_t elapsed_ns;
    needle__sql_totals totals; /* of the scans */
};

/* These take a worker's SCHEMA, ROWS and DONE. NEEDLE_ELIMIT once the result is too large. */
needle_status needle__sql_result_begin(needle_sql_result *result, needle__bytes message, needle_error *err);
needle_status needle__sql_result_add(needle_sql_result *result, needle__bytes message, needle_error *err);
needle_status needle__sql_result_finish(needle_sql_result *result, needle_error *err);

/* The bytes of rows that it can still take, and the error for more. */
uint64_t needle__sql_result_room(const needle_sql_result *result);
needle_status needle__sql_result_too_large(const needle_sql_result *result, needle_error *err);

/* DuckDB has fewer types than Needle, and sums integers in 128 bits. This gives each leaf of the schema the
 * type that `wanted` has in its place, if that holds all of the leaf's values exactly. */
needle_status needle__sql_narrow(needle_sql_result *result, needle_error *err);

needle_status needle__sql_result_write_parquet(const needle_sql_result *result, const needle_output *output,
                                               needle_error *err);

#endif
