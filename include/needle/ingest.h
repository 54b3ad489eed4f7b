/* Loading JSON Lines, CSV, Parquet or Arrow rows into a managed table.
 *
 * Each call is one commit, made in bounded memory: all of its rows become findable at once, or none does.
 * Bad input fails with NEEDLE_EINVAL, and the message names the file, the line or row, and the column. After
 * NEEDLE_EUNAVAILABLE the commit may have landed; an idempotency key makes it safe to try again.
 *
 * Each reports `rows`, `parts` and `bytes` written, `repeated`, and unless a scope confines the caller, the
 * commit's `seq`. Where it applies, the report also has `ignored`, up to 100 names that were left out, with
 * `more_ignored` if there were more; `padded_keys`, if a key began or ended with a blank; and `bad_rows`, the
 * number that were set aside, with `bad_rows_files` or `bad_rows_text`. `report` may be NULL. */
#ifndef NEEDLE_INGEST_H
#define NEEDLE_INGEST_H

#include <needle/arrow.h>
#include <needle/auth.h>
#include <needle/lake.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    NEEDLE_INGEST_DETECT = 0, /* from each input's content and name */
    NEEDLE_INGEST_JSON = 1,   /* an object a line, or an array of objects */
    NEEDLE_INGEST_CSV = 2,    /* with a header */
    NEEDLE_INGEST_PARQUET = 3
} needle_ingest_format;

enum {
    NEEDLE_INGEST_IGNORE_UNKNOWN = 1, /* leave out columns that the table lacks, instead of failing */
    NEEDLE_INGEST_DAY_FIRST = 2,      /* in CSV, 01/02/2024 is in February */
    NEEDLE_INGEST_MONTH_FIRST = 4,    /* in CSV, 01/02/2024 is in January */
    NEEDLE_INGEST_DECIMAL_COMMA = 8,  /* in CSV, 1,500 is one and a half, and 1.500 is 1500 */
    NEEDLE_INGEST_DECIMAL_POINT = 16, /* in CSV, 1.500 is one and a half, and 1,500 is 1500 */
    NEEDLE_INGEST_QUOTED = 32,   /* in CSV, quotes enclose cells, even where they join what look like rows */
    NEEDLE_INGEST_UNQUOTED = 64, /* in CSV, quotes are plain text */
    NEEDLE_INGEST_REPORT_BAD_ROWS = 128 /* as `bad_rows`, but into the report, up to 16 MiB */
};

typedef struct {
    size_t struct_size;
    uint32_t format;    /* a needle_ingest_format */
    uint32_t separator; /* of CSV fields, an ASCII character; 0: found from the header */
    uint64_t flags;     /* NEEDLE_INGEST_* */
    const char *name;   /* what messages call an input that has no path */

    /* The scope must allow writing. Where it, or `namespace_id`, names a namespace or key, rows that lack
     * that column get it, and a row with another value fails with NEEDLE_EFORBIDDEN. The table may then also
     * be one of the namespace's logical tables. */
    const needle_scope *scope;
    needle_text namespace_id; /* `data` NULL: the scope's, or none */

    /* A later call with the same key, table and namespace writes nothing. It reports `repeated` if it has
     * the same rows, in any order or format, and is NEEDLE_EINVAL otherwise. Only a hash of the key is
     * stored. */
    const char *idempotency_key;

    uint64_t memory_bytes; /* spill to $TMPDIR beyond this; default 1 GiB */
    uint64_t threads;      /* default: one for each core */
    uint64_t timeout_ms;
    const needle_hooks *hooks; /* progress: "read", in bytes */

    /* "s", "ms", "us" or "ns": what a number for a timestamp or an integer time column counts. NULL: the
     * column's own unit, and a number that is far likelier in another is refused. */
    const char *epoch_unit;
    const char *encoding; /* of text without a byte order mark, as iconv names it; NULL: UTF-8 */

    /* A new file for the rows that cannot be loaded, each with its reason, so that the rest are. NULL: such a
     * row fails the call. */
    const char *bad_rows;
} needle_ingest_options;

/* Files of any of the formats, as they are or in gzip. "-" is standard input. A Parquet file may also be
 * named by a URI.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_ingest_files(needle_lake *lake, const char *table, const char *const *paths,
                                             size_t path_count, const needle_ingest_options *opts,
                                             char **report, needle_error *err);

/* The bytes of one such file.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_ingest_buffer(needle_lake *lake, const char *table, const void *data,
                                              size_t size, const needle_ingest_options *opts, char **report,
                                              needle_error *err);

/* Fills some of `capacity` bytes and sets *size, to 0 at the end. Returns 0, or an errno value that fails the
 * call. Runs on the calling thread. */
typedef int (*needle_read_fn)(void *context, void *data, size_t capacity, size_t *size);

/* Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_ingest_callback(needle_lake *lake, const char *table, needle_read_fn read,
                                                void *context, const needle_ingest_options *opts,
                                                char **report, needle_error *err);

/* Columns pair by name, and convert where that is exact.
 * Ownership: takes `rows`, also on failure; the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_ingest_arrow(needle_lake *lake, const char *table,
                                             struct ArrowArrayStream *rows, const needle_ingest_options *opts,
                                             char **report, needle_error *err);

/* Converts a file's bytes to UTF-8 as an ingest does: from the encoding that a byte order mark names, or else
 * from `encoding`. With neither, the bytes are copied unchecked. The mark is dropped, and a NUL follows the
 * text. Ownership: the caller frees *text. Threads: any. */
NEEDLE_API needle_status needle_text_decode(const void *data, size_t size, const char *encoding, char **text,
                                            size_t *text_size, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
