/* Writing rows as JSON, JSON Lines, CSV, a table for a terminal, or Arrow IPC. */
#ifndef NEEDLE_FORMAT_H
#define NEEDLE_FORMAT_H

#include <needle/arrow.h>
#include <needle/core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    NEEDLE_FORMAT_JSON = 0,   /* one object, with the rows under "rows" */
    NEEDLE_FORMAT_JSONL = 1,  /* one object a line */
    NEEDLE_FORMAT_CSV = 2,    /* RFC 4180, with a header */
    NEEDLE_FORMAT_TABLE = 3,  /* aligned for a terminal, with control characters escaped */
    NEEDLE_FORMAT_ARROW = 4,  /* an Arrow IPC stream */
    NEEDLE_FORMAT_PARQUET = 5 /* a Parquet file; only for needle_sql_result_write() */
} needle_format;

enum {
    /* CSV: do not put an apostrophe before text that a spreadsheet would run as a formula. */
    NEEDLE_OUTPUT_RAW_CSV = 1,
    /* JSON: a result of SQL comes by row, as everything else always does, and not by column. */
    NEEDLE_OUTPUT_JSON_ROWS = 2,
    /* JSON and JSON Lines: write each value of type int64 or uint64 as a string, because JavaScript rounds
     * numbers beyond 2^53. */
    NEEDLE_OUTPUT_INT64_AS_STRING = 4
};

/* Where rows go, and in what form. */
typedef struct {
    size_t struct_size;
    needle_write_fn write;
    void *context;
    uint32_t format; /* a needle_format */
    uint32_t flags;  /* NEEDLE_OUTPUT_* */
} needle_output;

/* Writes all the rows of an Arrow stream. The stream may come from any library.
 * Ownership: takes `stream`, also on failure. Threads: one at a time for each stream. */
NEEDLE_API needle_status needle_stream_write(struct ArrowArrayStream *stream, const needle_output *output,
                                             needle_error *err);

/* Explains why get_next() of a stream has failed. For a stream from this library, it gives the status and the
 * message behind the errno value, or NEEDLE_OK if nothing has failed. For any other stream, it gives
 * NEEDLE_EIO with the stream's last error.
 * Ownership: borrows only. Threads: one at a time for each stream. */
NEEDLE_API needle_status needle_stream_error(struct ArrowArrayStream *stream, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
