/* Turning the batches of one file into postings and an entry of the file dictionary. The batches come from
 * a scan of the file, or from the writer that is producing it. */
#ifndef NEEDLE_INDEX_BUILD_ROW_INDEXER_H
#define NEEDLE_INDEX_BUILD_ROW_INDEXER_H

#include "column/column.h"
#include "index/build/fragment_builder.h"

/* Several row indexers may be open at once. Each is used by one thread at a time. */
typedef struct needle__row_indexer needle__row_indexer;

/* Starts to index the rows of the file with this number. With covering values, `deleted` rows are left
 * out. All arguments must outlive the row indexer. */
needle_status needle__row_indexer_open(needle__builder *builder, uint64_t file, const needle__field *schema,
                                       const needle__partition_value *values, size_t value_count,
                                       needle__row_ranges deleted, uint32_t flags, needle__row_indexer **out,
                                       needle_error *err);

needle_status needle__row_indexer_add(needle__row_indexer *indexer, const needle__column *batch,
                                      needle_error *err);

/* Call this after the last row. `file` is copied, and gives the final URI and identity of the file. */
needle_status needle__row_indexer_finish(needle__row_indexer *indexer, const needle__mapped_file *file,
                                         needle_error *err);

void needle__row_indexer_close(needle__row_indexer *indexer); /* accepts NULL */

#endif
