/* Writes the messages of an Arrow IPC stream: the schema, any number of batches, and the end-of-stream
 * marker. */
#ifndef NEEDLE_COLUMN_IPC_H
#define NEEDLE_COLUMN_IPC_H

#include "column/column.h"

needle_status needle__ipc_schema(const needle__field *schema, needle__buf *out, needle_error *err);
needle_status needle__ipc_batch(const needle__column *batch, needle__buf *out, needle_error *err);
void needle__ipc_end(needle__buf *out);

/* Writes the schema as its fields' annotations describe it, for the ARROW:schema entry of a Parquet
 * footer. That schema need not fit the batches. */
needle_status needle__ipc_annotated_schema(const needle__field *schema, needle__buf *out, needle_error *err);

#endif
