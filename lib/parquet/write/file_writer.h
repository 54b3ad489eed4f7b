/* Writing one Parquet file from batches, in bounded memory, and mapping it on the way. The file appears whole
 * at the finish or never. Every error names it. Built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_PARQUET_WRITE_FILE_WRITER_H
#define NEEDLE_PARQUET_WRITE_FILE_WRITER_H

#include <needle/format.h>
#include <needle/writer.h>

#include "column/column.h"
#include "parquet/map/mapped_file.h"
#include "parquet/write/compress.h"
#include "parquet/write/layout.h"

typedef struct needle__file_writer needle__file_writer;

/* `store`, `control` and `context` must outlive the writer; the rest is copied. */
typedef struct {
    needle_store *store;
    const needle_output *output; /* if set, it gets the bytes, and the URI only names the file in errors */
    const needle__control *control;
    const needle__field *schema;
    needle__layout layout;         /* from needle__layout_choose() */
    needle__compressor compressor; /* from needle__compressor_choose() */
    /* Scalars by which the caller has sorted the rows: rising, nulls last. The first ones are the key. */
    const needle__path *sorted_by;
    size_t sorted_count;
    size_t key_count;
    size_t memory_bytes;
    size_t threads;
    size_t row_group_rows; /* 0: the default */
    bool allow_split;      /* BYTE_STREAM_SPLIT */
    bool map;
    bool cache;                  /* a remote file goes into the store's disk cache too */
    const char *const *metadata; /* names and values, in turn */
    size_t metadata_count;
    int (*on_page)(void *context, const needle_page *page);
    void *context;
} needle__file_options;

typedef struct {
    needle__mapped_file file; /* `schema` and `map` only if asked for; it lives as long as the writer */
    uint64_t row_groups, pages, frames;
} needle__file_summary;

/* `uri` is normalized. Replaces a file that exists. */
needle_status needle__file_writer_open(const char *uri, const needle__file_options *opts,
                                       needle__file_writer **out, needle_error *err);

/* After a failure the writer can only be closed. */
needle_status needle__file_writer_add(needle__file_writer *writer, const needle__column *batch,
                                      needle_error *err);

/* The size of the row groups written so far. */
uint64_t needle__file_writer_bytes(const needle__file_writer *writer);

needle_status needle__file_writer_finish(needle__file_writer *writer, needle__file_summary *out,
                                         needle_error *err);
void needle__file_writer_close(needle__file_writer *writer); /* discards a file that was not finished */

#endif
