/* The source for plain Parquet files. It lists folders, globs, files and URIs, and reads partition values
 * from their Hive folders. */
#ifndef NEEDLE_SOURCE_DIRECTORY_DIRECTORY_H
#define NEEDLE_SOURCE_DIRECTORY_DIRECTORY_H

#include "source/directory/hive.h"

/* Lists the files that the items of `data` name. These are left out: names that start with `_` or `.`
 * below an item, the files of the index at `index_root` (a normalized URI, or NULL), and the files that
 * spark_log.h and symlinks.h describe.
 *
 * An item that does not exist or matches nothing is NEEDLE_ENOTFOUND, but an empty local folder is no
 * error. A folder or file of an Iceberg, Delta or Hudi table is NEEDLE_EINVAL. The caller calls
 * (*out)->close. */
needle_status needle__directory_open(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, const needle__control *control,
                                     needle__source **out, needle_error *err);

/* Does the same. If the items are `recalled` from an earlier build, an item that names a ".parquet" file
 * may be gone, as long as some file is left. */
needle_status needle__directory_list(needle_store *store, const char *const *data, size_t data_count,
                                     const char *index_root, bool recalled, const needle__control *control,
                                     needle__source **out, needle_error *err);

#endif
