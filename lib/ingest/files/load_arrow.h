/* Loads a stream of Arrow batches, which is also how Parquet input arrives.
 *
 * lake/write/conform.h converts the batches. It is given the table under the column names that the writer
 * knows, which may be a logical table's. The values of Hive folders and of the scope are added as columns. */
#ifndef NEEDLE_INGEST_FILES_LOAD_ARROW_H
#define NEEDLE_INGEST_FILES_LOAD_ARROW_H

#include "ingest/files/load.h"

/* Consumes and releases the stream. The caller adds the name of the input to an error. */
needle_status needle__load_arrow(needle__load *load, struct ArrowArrayStream *stream, needle_error *err);

#endif
