/* Writing one Parquet file, from Arrow batches, to any store. In a build without NEEDLE_WITH_WRITER every
 * call here fails with NEEDLE_EUNSUPPORTED. The Thrift library that writes footers and page headers aborts
 * when it runs out of memory. That is the only case in which libneedle ends the process. */
#ifndef NEEDLE_WRITER_H
#define NEEDLE_WRITER_H

#include <needle/arrow.h>
#include <needle/core.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A file being written. One thread at a time may use it. Once a call has failed, every later call fails
 * too. */
typedef struct needle_writer needle_writer;

/* A frame, which is a stretch of a page that can be decompressed on its own. */
typedef struct {
    uint64_t offset; /* in the file */
    uint32_t stored_size;
    uint32_t plain_size;
} needle_frame;

/* A page that has been written. It, and all it points to, lives only during the callback. */
typedef struct {
    size_t struct_size;
    const char *column; /* the leaf's path in the file, such as "tags.list.element" */
    uint64_t row_group;
    uint64_t first_row; /* counted over the whole file */
    uint64_t rows;      /* 0 for a dictionary page */
    uint64_t offset;    /* of the page's header */
    uint64_t size;      /* with the header */
    const needle_frame *frames;
    size_t frame_count;
} needle_page;

enum {
    NEEDLE_WRITER_OVERWRITE = 1, /* replace a file that exists */
    /* Floats may be stored as BYTE_STREAM_SPLIT, which is often smaller, but which Spark's default reader
     * lacks. */
    NEEDLE_WRITER_BYTE_STREAM_SPLIT = 2
};

typedef struct {
    size_t struct_size;
    needle_store *store;
    const needle_hooks *hooks; /* copied; its context must live as long as the writer */
    const char *codec;         /* "zstd" (the default), "snappy", "lz4_raw", "gzip" or "none" */
    int64_t level;             /* of zstd (default 1) or gzip (default 6) */
    /* "plain" (the default), or one of the layouts for lookups that prepare.h lists. Those need a key. */
    const char *mode;
    /* The order in which rows arrive: rising, with nulls last. A row out of order is NEEDLE_EINVAL. */
    const char *const *sort_columns;
    size_t sort_column_count;
    size_t key_column_count;     /* how many of the first sort columns are the key; default 1 */
    uint64_t memory_bytes;       /* default 256 MiB */
    uint64_t threads;            /* default: every core */
    uint64_t row_group_rows;     /* default 1,048,576; `memory_bytes` may end a row group sooner */
    uint64_t flags;              /* NEEDLE_WRITER_* */
    const char *const *metadata; /* footer entries: a name, its value, the next name, ... */
    size_t metadata_count;       /* of entries */
    /* Told of each page, in file order, on the calling thread. Nonzero fails with NEEDLE_ECANCELLED. */
    int (*on_page)(void *context, const needle_page *page);
    void *context; /* must live as long as the writer */
} needle_writer_options;

/* Starts a file. The file appears whole when needle_writer_finish() succeeds, and otherwise never.
 * NEEDLE_EUNSUPPORTED names a column whose type Parquet cannot hold; NEEDLE_EEXISTS means that `uri` exists.
 * Ownership: takes `schema`, also on failure; the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_writer_open(const char *uri, struct ArrowSchema *schema,
                                            const needle_writer_options *opts, needle_writer **out,
                                            needle_error *err);

/* Adds a batch of rows, as a struct array of the writer's schema.
 * Ownership: takes `batch`, also on failure. Threads: one at a time for each writer. */
NEEDLE_API needle_status needle_writer_write(needle_writer *writer, struct ArrowArray *batch,
                                             needle_error *err);

/* Completes the file and makes it durable. `report` may be NULL; it gives `path`, `rows`, `row_groups`,
 * `pages`, `frames` and `bytes`.
 * Ownership: the caller frees *report. Threads: one at a time for each writer. */
NEEDLE_API needle_status needle_writer_finish(needle_writer *writer, char **report, needle_error *err);

/* Closes the writer, and discards the file unless it was finished.
 * Ownership: takes `writer`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_writer_close(needle_writer *writer);

/* Writes a whole stream as one file: opens a writer, writes each batch, finishes and closes.
 * Ownership: takes `rows`, also on failure; the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_parquet_write(const char *uri, struct ArrowArrayStream *rows,
                                              const needle_writer_options *opts, char **report,
                                              needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
