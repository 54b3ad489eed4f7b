/* Read-only SQL over indexes, and over the tables of a lake that a caller may see. DuckDB answers it in a
 * worker process, which can open no file or socket and serves one scope only. The first query gives the
 * program one child process, which forks the workers and ends with the program. docs/sql.md has the types and
 * the limits.
 *
 * A mistake in the statement, a write, or more than one statement is NEEDLE_EINVAL. A query that passes a
 * limit is NEEDLE_ETIMEOUT or NEEDLE_ELIMIT, and one whose worker dies is NEEDLE_EIO. */
#ifndef NEEDLE_SQL_H
#define NEEDLE_SQL_H

#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The whole answer to a query, in memory. It may outlive the index or lake. */
typedef struct needle_sql_result needle_sql_result;

/* An index that a statement can read by key: `lookup('name', keys)`. */
typedef struct {
    const char *name;
    needle_index *index;
} needle_sql_index;

typedef struct {
    size_t struct_size;
    const char *engine; /* NULL or "duckdb" */
    /* JSON: an array for the parameters by position, or an object for those by name. Each is a null, boolean,
     * number or string, or {"type": "binary", "value": "AAE="} with any scalar type of a table. */
    const char *params;
    /* Whom the query is for; it sees nothing outside the scope. NULL restricts nothing. */
    const needle_scope *scope;
    needle_text namespace_id; /* in a lake: only this tenant's tables; `data` NULL: the scope's, or all */
    const char *table;        /* the name under which an index is served, for a scope that lists tables */
    /* UINT64_MAX lifts a limit. */
    uint64_t timeout_ms;   /* default: 30 s */
    uint64_t memory_bytes; /* for the engine's work; default: 1 GiB */
    uint64_t result_bytes; /* for the result, as Arrow buffers; default: 256 MiB */
    const needle_hooks *hooks;
    /* The scope alone decides which of these, and which keys, are in reach. A table of the lake hides an
     * index of the same name. */
    const needle_sql_index *indexes;
    size_t index_count;
} needle_sql_options;

/* Starts the first worker ahead of time, and does not wait for it. Any failure is left for a query to report.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API void needle_sql_init(void);

/* Runs one statement over the `indexes` of its options alone.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_sql_run(needle_text sql, const needle_sql_options *opts,
                                        needle_sql_result **out, needle_error *err);

/* Runs one statement over a key's rows, as the table `hits`, or `needle_lookup`.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_index_sql(needle_index *index, needle_text key, needle_text sql,
                                          const needle_sql_options *opts, needle_sql_result **out,
                                          needle_error *err);

/* Runs one statement over a namespace's tables, or with none, over whole tables. All are read as of one
 * commit. NEEDLE_EFORBIDDEN if the namespace is not that of the scope.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_lake_sql(needle_lake *lake, needle_text sql, const needle_sql_options *opts,
                                         needle_sql_result **out, needle_error *err);

/* Ownership: takes `result`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_sql_result_close(needle_sql_result *result);

/* Reports `schema`, `row_count`, `engine`, `timings.total_ms` and `totals`: `rows_scanned`, `files_touched`,
 * `bytes_ranged` and `requests`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_sql_result_report(needle_sql_result *result, char **report,
                                                  needle_error *err);

/* Writes the rows. As JSON, the object of needle_sql_result_report() gains `columns`, which has an array for
 * each name; or with NEEDLE_OUTPUT_JSON_ROWS, `rows`, which has an object for each row. As Parquet, a
 * type that the format cannot hold is NEEDLE_EUNSUPPORTED.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_sql_result_write(needle_sql_result *result, const needle_output *output,
                                                 needle_error *err);

/* Turns a result into the stream of its rows.
 * Ownership: takes `result`, also on failure; the caller releases *out.
 * Threads: any, once no other call uses the result; then one at a time for *out. */
NEEDLE_API needle_status needle_sql_result_stream(needle_sql_result *result, struct ArrowArrayStream *out,
                                                  needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
