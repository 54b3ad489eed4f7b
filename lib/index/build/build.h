/* Bringing an index up to date. The files come from folders, from any other source, or straight from the
 * writer that is producing them. */
#ifndef NEEDLE_INDEX_BUILD_BUILD_H
#define NEEDLE_INDEX_BUILD_BUILD_H

#include "index/build/diff.h"
#include "index/build/row_indexer.h"
#include "source/table.h"

/* What a build is told to index: a table, or else items of data. With neither, it is what the index
 * remembers. */
typedef struct {
    const needle__table_address *table;
    const char *const *data;
    size_t data_count;
} needle__build_input;

/* Opens the input as a source, and compares it with the index. Close *source, unless it is NULL, after the
 * update and also after a failure. */
needle_status needle__update_from_input(needle__update *update, const needle__build_input *input,
                                        needle__source **source, needle__diff *diff, needle_error *err);

/* Scans the files that `diff` asks for, and reports as needle_index_build() does. Nothing is published if
 * the files, their deletes, the schema and `as_of` are all as they were. */
needle_status needle__update_carry_out(needle__update *update, const needle__source *source,
                                       needle__diff *diff, char **report, needle_error *err);

/* Makes the index hold exactly the files of a source that the caller has opened. */
needle_status needle__update_apply(needle__update *update, needle__source *source, char **report,
                                   needle_error *err);

/* Gives the added fragment its files' deletes, publishes if anything changed, and reports as a build does. */
needle_status needle__update_conclude(needle__update *update, const needle__diff *diff, char **report,
                                      needle_error *err);

/* Gives Hive columns the types of the children of `folders`, which must outlive the update. Call it before
 * the first row indexer is opened. */
void needle__update_set_folders(needle__update *update, const needle__field *folders);

/* Opens a row indexer for a new file that a writer is producing. `schema` is that of the batches, and
 * `values` are the file's Hive folders (see needle__hive_parse()). Both must outlive the row indexer. */
needle_status needle__update_row_indexer(needle__update *update, const needle__field *schema,
                                         const needle__partition_value *values, size_t value_count,
                                         needle__row_indexer **out, needle_error *err);

/* Publishes the files of the finished row indexers as the whole content of the index. All row indexers
 * must be closed. `data` is the folder that a later needle_index_build() will look in. */
needle_status needle__update_commit(needle__update *update, const char *data, char **report,
                                    needle_error *err);

#endif
