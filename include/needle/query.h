/* Looking keys up. needle_query_run() does a whole lookup in one call. Its stages are public too, so that a
 * service can bring its own I/O. A posting is the row ranges of one key in one file.
 *
 *     needle_index_lookup()                  keys -> postings; reads only the index
 *     loop: needle_query_decode()            gives a batch, the end, or NEEDLE_STEP_NEED_MORE, and then
 *           needle_query_plan()              hands out byte ranges, which
 *           needle_query_fetch()             reads; or fill them yourself and call needle_query_supply()
 *
 * Rows come key by key in the order asked, then by file path and row number. */
#ifndef NEEDLE_QUERY_H
#define NEEDLE_QUERY_H

#include <needle/arrow.h>
#include <needle/auth.h>
#include <needle/core.h>
#include <needle/format.h>
#include <needle/index.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One lookup in progress, on the state that the index had at its start. One thread at a time may use it. Once
 * a stage has failed, every later stage fails the same way. */
typedef struct needle_query needle_query;

typedef enum { NEEDLE_ORDER_STORED = 0, NEEDLE_ORDER_ASC = 1, NEEDLE_ORDER_DESC = 2 } needle_order;

typedef enum {
    NEEDLE_PLAN_AUTO = 0,         /* fewest bytes for local files, fewest rounds for others */
    NEEDLE_PLAN_FEWEST_BYTES = 1, /* read dictionary indices first, then only the entries that they name */
    NEEDLE_PLAN_FEWEST_ROUNDS = 2 /* ask for everything at once, and merge near ranges */
} needle_plan_goal;

enum {
    NEEDLE_QUERY_HAS_LIMIT = 1,     /* `limit` is set, even if to 0 */
    NEEDLE_QUERY_COVERING_ONLY = 2, /* covering values and no rows: see needle_query_covering() */
    NEEDLE_QUERY_NO_VERIFY = 4,     /* read files even if their size, time or tag has changed */
    NEEDLE_QUERY_HIDE_PATHS = 8,    /* keep file paths out of reports and errors */
    NEEDLE_QUERY_RESULT_LIST = 16,  /* report {"results": [...]} even for one key */
    /* Rows are wanted, and the library will do the I/O. A lookup may then read them while it waits for a
     * lake's catalog to confirm that nothing is newer. */
    NEEDLE_QUERY_READ_AHEAD = 32,
    NEEDLE_QUERY_PREFIX = 64,         /* each key is a prefix of the values to find */
    NEEDLE_QUERY_NO_FILE_LISTS = 128, /* leave `covering_values` and `covering` out of the report */
    NEEDLE_QUERY_KEEP_MISSING =
        256 /* return a row of nulls for each key that has no rows, as a left join does */
};

typedef struct {
    size_t struct_size;
    const char *const *columns; /* top-level columns to return, in this order */
    size_t column_count;        /* 0: all */
    /* Inclusive bounds on the time column: ISO 8601, or milliseconds since 1970. A bare date means that
     * whole UTC day. Rows with a null time match no bound. Eight digits that could be either, as 20240131
     * could, are NEEDLE_EINVAL; with a "+" first they are milliseconds. */
    const char *since;
    const char *until;
    uint64_t offset;       /* rows to skip, for each key, after filters */
    uint64_t limit;        /* rows to return, for each key; 0: all, unless NEEDLE_QUERY_HAS_LIMIT is set */
    uint64_t max_rows;     /* rows to return for all keys together; 0: all */
    uint64_t min_count;    /* leave out each file that holds fewer of the key's rows */
    const char *dimension; /* look the keys up in this dimension */
    /* With no keys: every value of a sorted dimension between these, inclusive. NULL is an open end. */
    const char *range_start;
    const char *range_end;
    uint32_t order;            /* a needle_order: by the time column within each key, nulls last */
    uint32_t goal;             /* a needle_plan_goal */
    uint64_t flags;            /* NEEDLE_QUERY_* */
    uint64_t timeout_ms;       /* for the whole query; 0: none */
    const needle_hooks *hooks; /* copied; its context must live as long as the query */
    /* Whom the lookup is for. Anything outside the scope is NEEDLE_EFORBIDDEN, and a confined one implies
     * NEEDLE_QUERY_HIDE_PATHS and cannot explain. NULL restricts nothing. */
    const needle_scope *scope;
    /* A table of a lake; or the name under which an index is served, for a scope that lists tables. */
    const char *table;
    needle_text namespace_id; /* in a lake: only this tenant's rows; `data` NULL: the scope's, or all */
    /* A boolean expression over the table's columns. Only rows for which it is true are returned, and
     * `offset`, `limit` and `max_rows` count those. NULL keeps every row. */
    const char *where;
    /* The `next` of an earlier report of the same query: only rows after that reply's last are returned. */
    const char *after;
    /* NULL, or one more `until` for each key, in the order of the keys. An entry may be NULL. A row must pass
     * both its key's bound and `until`. */
    const char *const *untils;
    /* The most threads that decode for this query, the caller's included. 0 uses the cores that are idle. */
    uint64_t threads;
    /* NULL, or the name of an int64 column to add after the others. It holds the position of each row's key
     * among the keys asked for, from 0. */
    const char *position_column;
} needle_query_options;

/* A Parquet file as it was when it was indexed. A reader that finds that the file has changed must not supply
 * its bytes. */
typedef struct {
    const char *uri; /* an absolute path or a URI */
    uint64_t size;
    int64_t mtime_ns;
    const char *tag; /* an ETag or generation; "" for a local file, and for a copy whose tag is not known */
} needle_file;

typedef struct {
    const needle_file *file;
    uint64_t offset;
    size_t size;
    void *buffer; /* `size` bytes that the query owns, to be filled */
} needle_range;

typedef enum { NEEDLE_STEP_END = 0, NEEDLE_STEP_BATCH = 1, NEEDLE_STEP_NEED_MORE = 2 } needle_step;

/* Looks keys up and streams their rows. Each key is text, parsed as the key column's type; text that cannot
 * be that type is NEEDLE_EINVAL. Later failures, NEEDLE_ESTALE among them, come from the stream's get_next():
 * see needle_stream_error().
 * Ownership: the caller releases *out. Threads: any; then one at a time for *out. */
NEEDLE_API needle_status needle_query_run(needle_index *index, const needle_text *keys, size_t key_count,
                                          const needle_query_options *opts, struct ArrowArrayStream *out,
                                          needle_error *err);

/* Starts a lookup. It finds the keys' postings in the index, and reads no Parquet file, unless `min_count` is
 * above 1 and two keys of one file share a digest.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_index_lookup(needle_index *index, const needle_text *keys, size_t key_count,
                                             const needle_query_options *opts, needle_query **out,
                                             needle_error *err);

/* Closes a query.
 * Ownership: takes `query`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_query_close(needle_query *query);

/* Gives the schema of every batch.
 * Ownership: the caller releases *out. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_schema(needle_query *query, struct ArrowSchema *out, needle_error *err);

/* Gives the byte ranges to read next. There are none if decoding can go on without more bytes.
 * Ownership: the query keeps *ranges, until the next decode. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_plan(needle_query *query, const needle_range **ranges, size_t *count,
                                           needle_error *err);

/* Reads the planned ranges in one wave, which means that the reads are sent together. Fails with
 * NEEDLE_ESTALE if a file has changed or is gone.
 * Ownership: borrows only. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_fetch(needle_query *query, needle_error *err);

/* Declares that the caller has filled the buffer of every planned range.
 * Ownership: borrows only. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_supply(needle_query *query, needle_error *err);

/* Decodes what has been read, and does no I/O on the lake. NEEDLE_STEP_BATCH fills *batch, which may outlive
 * the query.
 * Ownership: the caller releases *batch. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_decode(needle_query *query, struct ArrowArray *batch, needle_step *step,
                                             needle_error *err);

/* Runs the stages until there is a batch. At the end, batch->release is NULL.
 * Ownership: the caller releases *batch. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_next(needle_query *query, struct ArrowArray *batch, needle_error *err);

/* Turns a query that has decoded nothing yet into the stream of its rows.
 * Ownership: takes `query`, also on failure; the caller releases *out.
 * Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_stream(needle_query *query, struct ArrowArrayStream *out,
                                             needle_error *err);

/* Runs a query that has decoded nothing yet to its end, and writes the rows. As JSON, they stand under `rows`
 * in the object of needle_query_report(). Output is held back until the query ends or has produced 4 MiB, so
 * a smaller answer is written whole or not at all. Before a larger one starts, the local files that it has
 * yet to read are checked for NEEDLE_ESTALE.
 * Ownership: borrows only. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_write(needle_query *query, const needle_output *output,
                                            needle_error *err);

/* Describes the query as it stands. The report has `key`, `covering_values`, `covering`, `as_of`,
 * `truncated`, `next`, `timings` and `totals`. For several keys it is {"results": [...]}, with one such
 * object for each key, and beside it `as_of`, `truncated`, `timings` and `totals` for all keys together.
 *
 * Covering values are the count and the aggregates of a key's rows in each file. They count only the rows
 * within the time bounds. If a file has rows on both sides of a bound, and decoding has not already passed
 * all the key's rows in it with the aggregates' columns, this call reads those rows with the library's own
 * I/O. So it does with rows that only a digest of the key has found. It reads no other Parquet file. With a
 * filter they count only the rows that pass it. They are left out if a limit or a cursor has spared the query
 * from filtering all the key's rows. Ownership: the caller frees *report. Threads: one at a time for each
 * query. */
NEEDLE_API needle_status needle_query_report(needle_query *query, char **report, needle_error *err);

/* Gives the covering values of needle_query_report() as rows, one for each key and file, and may read what
 * that call reads. The columns are `key` as it was asked, `file` unless paths are hidden, `value_count`,
 * `min_ts` and `max_ts` in milliseconds, and the index's aggregates. A minimum or maximum has its column's
 * type. A sum is an int64, a double, a decimal or a duration, according to its column. If some sum does not
 * fit, the column of sums is a wider decimal instead, or text for durations. The stream has at most one
 * batch, and may outlive the query. Ownership: the caller releases *out. Threads: one at a time for each
 * query. */
NEEDLE_API needle_status needle_query_covering(needle_query *query, struct ArrowArrayStream *out,
                                               needle_error *err);

/* Sets *truncated to 1 if the report's `truncated` is true for any key, and otherwise to 0.
 * Ownership: borrows only. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_truncated(needle_query *query, int *truncated, needle_error *err);

/* Gives the cursor that continues a query which has given all its rows, for the option `after`. It is the
 * report's `next`, and covers all keys. *cursor is NULL if no key has more rows.
 * Ownership: the caller frees *cursor. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_cursor(needle_query *query, char **cursor, needle_error *err);

/* Reports what a query that has decoded nothing yet would read with a cold cache: `key`, `files`, `ranges`,
 * `estimated_bytes` and `estimated_range_gets`; for several keys, {"results": [...]} of those.
 * Ownership: the caller frees *report. Threads: one at a time for each query. */
NEEDLE_API needle_status needle_query_explain(needle_query *query, char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
