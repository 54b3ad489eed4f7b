/* Writes one Parquet file from batches in bounded memory, and can build the file map on the way. The file
 * appears whole when the writer finishes, or never. Every error names the file. This folder is built only
 * with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_PARQUET_WRITE_FILE_WRITER_H
#define NEEDLE_PARQUET_WRITE_FILE_WRITER_H

#include "column/column.h"
#include "parquet/map/mapped_file.h"
#include "parquet/write/options.h"

typedef struct needle__file_writer needle__file_writer;

typedef struct {
    /* Lives as long as the writer. Its `schema` and `map` are set only if the options asked for a map. */
    needle__mapped_file file;
    uint64_t row_groups, pages, frames;
} needle__file_summary;

/* `uri` must be normalized. A file that exists there is replaced. */
needle_status needle__file_writer_open(const char *uri, const needle__file_options *opts,
                                       needle__file_writer **out, needle_error *err);

/* After a failure the writer can only be closed. */
needle_status needle__file_writer_add(needle__file_writer *writer, const needle__column *batch,
                                      needle_error *err);

/* Adds a footer entry whose value was not known when the writer was opened. Call it at most once. */
needle_status needle__file_writer_add_entry(needle__file_writer *writer, const char *name, const char *value,
                                            needle_error *err);

/* Returns the bytes of the row groups that are written so far. */
uint64_t needle__file_writer_bytes(const needle__file_writer *writer);

needle_status needle__file_writer_finish(needle__file_writer *writer, needle__file_summary *out,
                                         needle_error *err);
void needle__file_writer_close(needle__file_writer *writer); /* discards a file that was not finished */

#endif
