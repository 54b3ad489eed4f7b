/* Changing an index from inside the library: from any source of files, or from rows as they are written. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_H
#define NEEDLE_INDEX_BUILD_UPDATE_H

#include <needle/index.h>

#include "column/column.h"
#include "parquet/map/mapped_file.h"
#include "source/source.h"

/* One change to an index. It holds the writer's lock, and publishes at most once. */
typedef struct needle__update needle__update;

/* `spec` and `opts` are the caller's size-versioned structs. NEEDLE_ECONFLICT if the lock is taken. */
needle_status needle__update_open(const char *root, const needle_index_spec *spec,
                                  const needle_job_options *opts, needle__update **out, needle_error *err);
void needle__update_close(needle__update *update); /* accepts NULL; discards what was not published */

/* Returns `status`, or NEEDLE_ECONFLICT if the update missed an object because another writer published
 * meanwhile, and swept that object away. `update` may be NULL. */
needle_status needle__update_outcome(const needle__update *update, needle_status status, needle_error *err);

/* What a source needs in order to open. They live as long as the update. */
needle_store *needle__update_store(const needle__update *update);
const needle__control *needle__update_control(const needle__update *update);
needle__bytes needle__update_memo(const needle__update *update);   /* empty for a new index */
const char *needle__update_table_id(const needle__update *update); /* NULL: a new index, or plain files */

/* Makes the index hold exactly the source's files, and reports as needle_index_build() does. Nothing is
 * published if the files, their deletes, the schema and `as_of` are all as they were. */
needle_status needle__update_apply(needle__update *update, needle__source *source, char **report,
                                   needle_error *err);

/* Instead: plans the same change for other machines, as needle_shares_plan() does. The later steps of
 * <needle/shares.h> need only the plan, whatever the source. */
needle_status needle__update_plan(needle__update *update, needle__source *source, size_t shares,
                                  size_t ranges, char **plan, needle_error *err);

/* Instead: takes the rows of new files from their writer. Several feeds may be open at once, each used by
 * one thread at a time. */
typedef struct needle__row_indexer needle__row_indexer;

/* Before the first feed: gives Hive columns the types of the children of `folders`, which must outlive the
 * update. */
void needle__update_set_folders(needle__update *update, const needle__field *folders);

/* `schema` is that of the batches, and `values` are the file's Hive folders (needle__hive_parse()). Both
 * must outlive the feed. */
needle_status needle__update_row_indexer(needle__update *update, const needle__field *schema,
                                         const needle__partition_value *values, size_t value_count,
                                         needle__row_indexer **out, needle_error *err);
needle_status needle__row_indexer_add(needle__row_indexer *indexer, const needle__column *batch,
                                      needle_error *err);

/* After the last row. `file` is copied, and gives the URI and identity that the file has in the end. */
needle_status needle__row_indexer_finish(needle__row_indexer *indexer, const needle__mapped_file *file,
                                         needle_error *err);
void needle__row_indexer_close(needle__row_indexer *indexer); /* accepts NULL */

/* Publishes the finished feeds, once all are closed, as the whole content of the index. `data` is the
 * folder that a later needle_index_build() will look in. */
needle_status needle__update_commit(needle__update *update, const char *data, char **report,
                                    needle_error *err);

#endif
