/* The options of the writer of one Parquet file. */
#ifndef NEEDLE_PARQUET_WRITE_OPTIONS_H
#define NEEDLE_PARQUET_WRITE_OPTIONS_H

#include <needle/format.h>
#include <needle/writer.h>

#include "base/control.h"
#include "column/field.h"
#include "parquet/write/compress.h"
#include "parquet/write/layout.h"

/* `store`, `control` and `context` must outlive the writer, which copies the rest. */
typedef struct {
    needle_store *store;
    const needle_output *output; /* if set, it gets the bytes, and the URI only names the file in errors */
    const needle__control *control;
    const needle__field *schema;
    needle__layout layout;         /* from needle__layout_choose() */
    needle__compressor compressor; /* from needle__compressor_choose() */
    /* The scalar columns by which the caller has sorted the rows, ascending and with nulls last. The first
     * `key_count` of them are the key. */
    const needle__path *sorted_by;
    size_t sorted_count;
    size_t key_count;
    size_t memory_bytes;
    size_t threads;
    size_t row_group_rows; /* 0 selects the default */
    bool allow_split;      /* may use BYTE_STREAM_SPLIT */
    bool map;
    bool no_footer;              /* for pages that will only ever be read through the map */
    bool cache;                  /* a remote file goes into the store's disk cache too */
    bool for_iceberg;            /* the footer leaves out what Iceberg's readers would misread */
    const char *const *metadata; /* footer entries: names and values alternate */
    size_t metadata_count;
    int (*on_page)(void *context, const needle_page *page);
    void *context;
} needle__file_options;

#endif
