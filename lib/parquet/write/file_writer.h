/* Writing one Parquet file from batches, in bounded memory, and mapping it on the way. The file appears whole
 * at the finish or never. Every error names it. Built only with NEEDLE_WITH_WRITER. */
#ifndef NEEDLE_PARQUET_WRITE_FILE_WRITER_H
#define NEEDLE_PARQUET_WRITE_FILE_WRITER_H

#include "column/column.h"
#include "parquet/map/mapped_file.h"
#include "parquet/write/options.h"

typedef struct needle__file_writer needle__file_writer;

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
