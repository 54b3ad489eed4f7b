/* Writes one output file from sorted rows. The rows are folded by key if the layout asks for that, and are
 * added to an index if the caller gives one. */
#ifndef NEEDLE_PREPARE_SORTED_FILE_H
#define NEEDLE_PREPARE_SORTED_FILE_H

#include "index/build/row_indexer.h"
#include "index/build/update.h"
#include "parquet/write/file_writer.h"
#include "prepare/events.h"

/* A flag of needle_prepare_options for forecasts. It chooses the encodings of an Iceberg table's files. */
enum { NEEDLE__PREPARE_AS_ICEBERG = 0x4000 };

/* {0} is closed. It must not move while open. */
typedef struct {
    needle__events *events;
    needle__file_writer *writer;
    needle__row_indexer *indexer;
} needle__sorted_file;

/* The index that the file is added to, and the file's Hive partition values. */
typedef struct {
    needle__update *update;
    const needle__partition_value *values;
    size_t value_count;
} needle__sorted_file_index;

/* Sets the layout and the compressor of `opts` from the names of a mode and a codec. */
needle_status needle__sorted_file_settings(const char *mode, const char *codec, int64_t level,
                                           needle__file_options *opts, needle_error *err);

/* `index` may be NULL. Whatever `index` and `opts` point to must outlive the file, which the caller closes
 * after a failure too. */
needle_status needle__sorted_file_open(needle__sorted_file *file, const char *uri,
                                       const needle__file_options *opts,
                                       const needle__sorted_file_index *index, needle_error *err);
needle_status needle__sorted_file_add(needle__sorted_file *file, const needle__column *batch,
                                      needle_error *err);

/* Finishes the file. The index records it under `final_uri`, where it will be once it is published. */
needle_status needle__sorted_file_finish(needle__sorted_file *file, const char *final_uri,
                                         needle__file_summary *out, needle_error *err);
void needle__sorted_file_close(needle__sorted_file *file);

#endif
