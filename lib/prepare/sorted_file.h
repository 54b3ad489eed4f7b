/* One file from sorted rows: folded by key if its layout asks for that, written, and perhaps indexed. */
#ifndef NEEDLE_PREPARE_SORTED_FILE_H
#define NEEDLE_PREPARE_SORTED_FILE_H

#include "index/build/row_indexer.h"
#include "index/build/update.h"
#include "parquet/write/file_writer.h"
#include "prepare/events.h"

/* {0} is closed. It must not move while open. */
typedef struct {
    needle__events *events;
    needle__file_writer *writer;
    needle__row_indexer *indexer;
} needle__sorted_file;

/* How a file joins an index. */
typedef struct {
    needle__update *update;
    const needle__partition_value *values;
    size_t value_count;
} needle__sorted_file_index;

/* Reads a mode and a codec into `opts`. */
needle_status needle__sorted_file_settings(const char *mode, const char *codec, int64_t level,
                                           needle__file_options *opts, needle_error *err);

/* `index` may be NULL. What it and `opts` point to must outlive the part, which the caller closes also after
 * a failure. */
needle_status needle__sorted_file_open(needle__sorted_file *file, const char *uri,
                                       const needle__file_options *opts,
                                       const needle__sorted_file_index *index, needle_error *err);
needle_status needle__sorted_file_add(needle__sorted_file *file, const needle__column *batch,
                                      needle_error *err);

/* The index knows the file as `final_uri`. */
needle_status needle__sorted_file_finish(needle__sorted_file *file, const char *final_uri,
                                         needle__file_summary *out, needle_error *err);
void needle__sorted_file_close(needle__sorted_file *file);

#endif
