/* Plain Parquet files as a source: folders, globs, files and URIs, with their Hive folders. */
#ifndef NEEDLE_SOURCE_DIRECTORY_DIRECTORY_H
#define NEEDLE_SOURCE_DIRECTORY_DIRECTORY_H

#include "source/directory/hive.h"

/* Lists `data`, leaving out names that start with `_` or `.` below each item, and the files of the index at
 * `index_root`, which is normalized or NULL. It also leaves out what commit_log.h and aliases.h say. An item
 * that does not exist or matches nothing is NEEDLE_ENOTFOUND, but an empty local folder is no error. A folder
 * or file of an Iceberg, Delta or Hudi table is NEEDLE_EINVAL. The caller calls (*out)->close. */
needle_status needle__directory_open(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, const needle__control *control,
                                     needle__source **out, needle_error *err);

/* The same. If the items are `recalled` from an earlier run, one that names a ".parquet" file may be gone, so
 * long as some file is left. */
needle_status needle__directory_list(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, bool recalled, const needle__control *control,
                                     needle__source **out, needle_error *err);

#endif
