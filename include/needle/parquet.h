/* Reading one Parquet file whole, with no index. */
#ifndef NEEDLE_PARQUET_H
#define NEEDLE_PARQUET_H

#include <needle/arrow.h>
#include <needle/core.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t struct_size;
    needle_store *store;        /* NULL: one set up from the environment */
    const char *const *columns; /* top-level columns to read, in this order */
    size_t column_count;        /* 0: all */
} needle_parquet_options;

/* Streams the rows of the file at `uri`. Fails with NEEDLE_ECORRUPT for a damaged file, NEEDLE_EUNSUPPORTED
 * for an encrypted file, and NEEDLE_ELIMIT for a file that claims a huge size or depth. If a later page has
 * such a fault, the stream fails, and needle_stream_error() gives the status.
 * Ownership: the caller releases *out. Threads: any; then one at a time for *out. */
NEEDLE_API needle_status needle_parquet_read(const char *uri, const needle_parquet_options *opts,
                                             struct ArrowArrayStream *out, needle_error *err);

/* Describes the file from its footer: `path`, `bytes`, `num_rows`, `created_by`, `metadata` (name -> text),
 * `schema` (each with `name`, `type`, `nullable`) and `row_groups` (each with `num_rows` and `columns`:
 * `path`, `physical_type`, `codec`, `encodings`, `num_values`, `compressed_bytes`, `uncompressed_bytes`).
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_parquet_inspect(const char *uri, const needle_parquet_options *opts,
                                                char **report, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
