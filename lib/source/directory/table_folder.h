/* Tells the folder of an Iceberg, Delta or Hudi table from a plain folder. A table's folder keeps files
 * and rows that the table has dropped, so indexing it as a plain folder would bring them back. Both checks
 * fail with NEEDLE_EINVAL. */
#ifndef NEEDLE_SOURCE_DIRECTORY_TABLE_FOLDER_H
#define NEEDLE_SOURCE_DIRECTORY_TABLE_FOLDER_H

#include "source/source.h"

/* Whether the folder at `uri` holds a log of this format. */
needle_status needle__table_folder_is(needle_store *store, const char *uri, needle__table_format kind,
                                      const needle__control *control, bool *out, needle_error *err);

/* Whether `name`, listed below `folder`, is a file of a table's log. */
needle_status needle__table_folder_check_name(const char *folder, const char *name, needle_error *err);

/* Answers the same question without an error. *folder_size counts the bytes of `name` before the log's own
 * folder. */
bool needle__table_folder_is_log(const char *name, size_t *folder_size);

/* Whether a file or folder lies inside a table. `cleared` is NULL, or a URI that has passed this check, and
 * whose folders need no second look. */
needle_status needle__table_folder_check_above(needle_store *store, const char *uri, const char *cleared,
                                               const needle__control *control, needle_error *err);

#endif
